kernel void add(global const float *a, global const float *b, global float *y,
                uint N, uint C, uint a_offset, uint a_pitch, uint b_offset, uint b_pitch) {
  uint id = get_global_id(0), row = id / C, col = id % C;
  if (row < N) y[id] = a[a_offset + row * a_pitch + col] + b[b_offset + row * b_pitch + col];
}
