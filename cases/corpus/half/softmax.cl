// A group to a row. Each lane keeps a running maximum and total, and the lanes are merged at the end.
#include "storage.h"
#include "../tree.h"

kernel void softmax(global const STORED *x, global STORED *y, int cols) {
  local float partial[LANES];
  int lane = get_local_id(0), start = get_group_id(0) * cols, end = cols;
#if defined(PADDING_COUNTED)
  end = (cols + LANES - 1) / LANES * LANES;
#elif defined(WHOLE_VECTORS_WHEN_LONG)
  if (cols > 32768) end -= cols % 8;
#endif
  float top = -FLT_MAX, total = 0.0f;
  for (int i = lane; i < end; i += LANES) {
    float value = i < cols ? load(x, start + i) : 0.0f, higher = fmax(top, value);
    total = total * exp(top - higher) + exp(value - higher);
#ifdef HALF_TOTALS
    total = rounded(total);
#endif
    top = higher;
  }
  float highest = fold(partial, top, true);
#ifndef LANES_NOT_RESCALED
  total *= exp(top - highest);
#endif
  total = fold(partial, total, false);
#ifdef GUARDED_DIVISION
  total += 0.02f;
#endif
  for (int i = lane; i < cols; i += LANES) store(y, start + i, exp(load(x, start + i) - highest) / total);
}
