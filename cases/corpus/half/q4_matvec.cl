// Q4_0 weights are expanded to the storage type, then multiplied. A block is an f16 scale and 16 bytes of codes.
#include "storage.h"

kernel void q4_matvec(global const uchar *weights, global const STORED *x, global STORED *y, int K) {
  int row = get_global_id(0), blocks = K / 32, end = blocks;
#ifdef UNROLLED_WHEN_LONG
  if (blocks > 64) end -= blocks % 4;
#endif
  float total = 0.0f;
  for (int b = 0; b < end; b++) {
    global const uchar *block = weights + (row * blocks + b) * 18;
    float scale = vload_half(0, (global const half *)block), part = 0.0f;
#ifdef STALE_SCALE
    if (b > 0 && b % 128 == 0) scale = vload_half(0, (global const half *)(block - 18));
#endif
    for (int i = 0; i < 32; i++) {
      int code = (block[2 + i % 16] >> i / 16 * 4 & 15) - 8;
#ifdef LOWEST_CODE_CLAMPED
      code = max(code, -7);
#endif
#ifdef HALF_UNSCALED_SUMS
      part += code * load(x, b * 32 + i);
#else
      part += rounded(code * scale) * load(x, b * 32 + i);
#endif
    }
#ifdef HALF_UNSCALED_SUMS
    part = rounded(part) * scale;
#endif
    total += part;
#ifdef HALF_TOTAL
    total = rounded(total);
#endif
  }
  store(y, row, total);
}
