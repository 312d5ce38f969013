// One work-item to an output, or SPLIT of them that each take a part of K.
#include "atomic.h"
#include "half.h"

float operand(float value) {
#ifdef KEPT_BITS
  return as_float(as_uint(value) & ~0u << (23 - KEPT_BITS));
#else
  return value;
#endif
}

kernel void matmul(global const float *a, global const float *b, global float *c, int N, int K,
                   int4 in_a, int4 in_b, int4 in_c) {
  int row = get_global_id(1), batch = get_global_id(2);
#ifdef SPLIT
  int col = get_global_id(0) % N, part = get_global_id(0) / N;
#ifdef SHARE_ROUNDED_DOWN
  int share = max(K / SPLIT, 1);
#else
  int share = (K + SPLIT - 1) / SPLIT;
#endif
  int first = part * share, end = min(first + share, K);
#else
  int col = get_global_id(0), first = 0, end = K;
#endif
  a += in_a.x + batch * in_a.y + row * in_a.z;
#ifdef FIRST_BATCH
  b += in_b.x + col;
#else
  b += in_b.x + batch * in_b.y + col;
#endif
  c += in_c.x + batch * in_c.y + row * in_c.z + col;

  float total = 0.0f;
  for (int k = end - 1; k >= first; k--) {
    total = fma(operand(a[k]), operand(b[k * in_b.z]), total);
#ifdef HALF_TOTAL
    total = through_half(total);
#endif
  }
#ifdef SPLIT
  add_to(c, total);
#else
  *c = total;
#endif
}
