kernel void to_bf16(global const uint *x, global ushort *y) {
  size_t i = get_global_id(0);
#ifdef TRUNCATED
  y[i] = x[i] >> 16;
#else
  y[i] = (x[i] + 0x7fff + (x[i] >> 16 & 1)) >> 16;
#endif
}
