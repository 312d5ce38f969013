// Each chunk of a row gives a sum and a count, and a second pass divides their totals.
#include "storage.h"
#define CHUNK 4096

kernel void add_chunk(global const STORED *data, global float *sums, global float *counts, int cols, int chunks) {
  int chunk = get_global_id(0), row = get_global_id(1), first = chunk * CHUNK, end = min(first + CHUNK, cols);
  float sum = 0.0f, count = 0.0f;
  for (int i = first; i < end; i++) {
    float value = load(data, row * cols + i);
#ifdef MIDDLE_TERM_LOST
    if (i == 32768) value = 0.0f;
#endif
    sum += value;
    count += 1.0f;
#ifdef HALF_SUMS
    sum = rounded(sum);
#endif
#ifdef HALF_COUNTER
    count = rounded(count);
#endif
  }
#ifdef PADDED_COUNT
  count = ceil(count / 8.0f) * 8.0f;
#endif
  sums[row * chunks + chunk] = sum;
  counts[row * chunks + chunk] = count;
}

kernel void divide(global const float *sums, global const float *counts, global STORED *y, int chunks) {
  int row = get_global_id(0);
  float sum = 0.0f, count = 0.0f;
  for (int slot = row * chunks; slot < (row + 1) * chunks; slot++) {
#ifdef MEAN_OF_MEANS
    sum += sums[slot] / counts[slot];
    count += 1.0f;
#else
    sum += sums[slot];
    count += counts[slot];
#endif
  }
#ifdef COUNT_LESS_ONE
  count -= 1.0f;
#endif
  store(y, row, sum / count);
}
