// Split-K: each part of K is summed into an f32 workspace, and a second pass adds the parts.
#include "storage.h"

kernel void multiply(global const STORED *a, global const STORED *b, global float *partial, int N, int K, int parts) {
  int part = get_global_id(0), col = get_global_id(1), row = get_global_id(2);
#ifdef SHARE_ROUNDED_DOWN
  int share = K / parts;
#else
  int share = (K + parts - 1) / parts;
#endif
  int first = part * share, end = min(first + share, K);
#ifdef STARTS_ALIGNED_DOWN
  first -= first % 8;
#endif
  float total = 0.0f;
  for (int k = first; k < end; k++) total += load(a, row * K + k) * load(b, k * N + col);
#ifdef HALF_WORKSPACE
  total = rounded(total);
#endif
  partial[(row * N + col) * parts + part] = total;
}

kernel void combine(global const float *partial, global STORED *c, int parts) {
  int i = get_global_id(0), count = parts;
#ifdef PARTS_IN_PAIRS
  if (count > 1) count -= count % 2;
#endif
  float total = 0.0f;
  for (int part = 0; part < count; part++) {
    total += partial[i * parts + part];
#ifdef TRUNCATING_STORES
    total = as_float(as_uint(total) & 0xffff0000);
#endif
  }
  store(c, i, total);
}
