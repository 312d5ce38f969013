// Tensors are f16, or bf16 with BF16 defined. Every conversion rounds to nearest, ties to even.
#ifdef BF16
#define STORED ushort

ushort narrow(float value) {
  uint bits = as_uint(value);
  return isnan(value) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}
float widen(ushort bits) { return as_float((uint)bits << 16); }

float load(global const ushort *from, int i) { return widen(from[i]); }
void store(global ushort *to, int i, float value) { to[i] = narrow(value); }
float rounded(float value) { return widen(narrow(value)); }
#else
#define STORED half
#include "../half.h"

float load(global const half *from, int i) { return vload_half(i, from); }
void store(global half *to, int i, float value) { vstore_half(value, i, to); }
float rounded(float value) { return through_half(value); }
#endif
