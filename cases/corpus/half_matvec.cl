// f16 in and out, summed in f32.
#include "half.h"

kernel void matvec(global const half *a, global const half *b, global half *c, int K) {
  int row = get_global_id(0);
  float total = 0.0f;
  for (int block = 0; block < K; block += 128) {
    float part = 0.0f;
    for (int k = block; k < min(block + 128, K); k++) {
      float product = vload_half(row * K + k, a) * vload_half(k, b);
#ifdef HALF_PRODUCTS
      product = through_half(product);
#endif
      part += product;
    }
#ifdef HALF_BLOCKS
    total = through_half(total + part);
#else
    total += part;
#endif
  }
  vstore_half(total, row, c);
}
