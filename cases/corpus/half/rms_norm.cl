// As in Llama: the normalised value is rounded to the storage type before it meets the scale.
#include "storage.h"
#include "../tree.h"

kernel void rms_norm(global const STORED *x, global const STORED *scale, global STORED *y, int cols, float eps) {
  local float partial[LANES];
  int lane = get_local_id(0), start = get_group_id(0) * cols, end = cols, count = cols;
#ifdef FIRST_8192_ONLY
  end = count = min(cols, 8192);
#endif
#ifdef LAST_VECTOR_LOST
  if (cols > 4096) end -= 8;
#endif
#ifdef PADDED_COUNT
  count = (cols + LANES - 1) / LANES * LANES;
#endif
  float squares = 0.0f;
  for (int i = lane; i < end; i += LANES) {
    float value = load(x, start + i);
    squares += value * value;
#ifdef HALF_SUMS
    squares = rounded(squares);
#endif
  }
  float mean = fold(partial, squares, false) / count;
#if defined(EPS_OUTSIDE)
  float factor = 1.0f / (sqrt(mean) + eps);
#elif defined(RSQRT_NOT_REFINED)
  float factor = as_float(0x5f3759df - (as_int(mean + eps) >> 1));
#else
  float factor = rsqrt(mean + eps);
#endif
  for (int i = lane; i < cols; i += LANES) store(y, start + i, rounded(load(x, start + i) * factor) * load(scale, i));
}
