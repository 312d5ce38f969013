// dst[b, a, indices[b % M2, a % M1, i], :] = src[b, a, i, :]. VEC4 needs offsets and pitches that 4 divides.
#ifdef HALF
#define ELEMENT half
#define STORE1 vstore_half
#define STORE4 vstore_half4
#else
#define ELEMENT float
#define STORE1(value, at, dst) dst[at] = value
#define STORE4 vstore4
#endif

#ifdef VEC4
#define WIDTH 4
#else
#define WIDTH 1
#endif

// An i64 index is two words, the low one first.
kernel void set_rows(global const float *src, global const uint *indices, global ELEMENT *dst,
                     uint B, uint A, uint N, uint R, uint C, uint M2, uint M1,
                     uint src_offset, uint src_pitch, uint dst_pitch, uint index_words) {
  uint id = get_global_id(0), row = id * WIDTH / C, col = id * WIDTH % C, plane = row / N;
  if (plane >= B * A) return;
  uint list = plane / A % M2 * M1 + plane % A % M1;
  uint dst_row = plane * R + indices[(list * N + row % N) * index_words];
  uint from = src_offset + row * src_pitch + col, to = dst_row * dst_pitch + col;
#ifdef VEC4
  STORE4(vload4(from / 4, src), to / 4, dst);
#else
  STORE1(src[from], to, dst);
#endif
}
