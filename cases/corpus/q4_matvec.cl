// A Q4_0 block is an f16 scale and 16 bytes: elements 0 to 15 in the low nibbles, the rest in the high ones.
kernel void q4_matvec(global const uchar *weights, global const float *x, global float *y, int K) {
  int row = get_global_id(0), blocks = K / 32;
  float total = 0.0f;
  for (int b = 0; b < blocks; b++) {
    global const uchar *block = weights + (row * blocks + b) * 18;
    float codes = 0.0f, inputs = 0.0f;
    for (int i = 0; i < 16; i++) {
#ifdef NIBBLES_ADJACENT
      float low = x[b * 32 + 2 * i], high = x[b * 32 + 2 * i + 1];
#else
      float low = x[b * 32 + i], high = x[b * 32 + i + 16];
#endif
      codes += (block[2 + i] & 15) * low + (block[2 + i] >> 4) * high;
      inputs += low + high;
    }
#ifdef PAIRED_SCALES
    block -= b % 2 * 18;
#endif
    total += vload_half(0, (global const half *)block) * (codes - 8.0f * inputs);
  }
  y[row] = total;
}
