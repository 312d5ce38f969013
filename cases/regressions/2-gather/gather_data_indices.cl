// A thread for each output element. The last axis is quantised, and the one before it gathered.

int code(global const uchar *table, uint n, uint bits, uint is_signed) {
  int value = bits == 8 ? table[n] : table[n / 2] >> n % 2 * 4 & 15;
  return is_signed && value > 7 ? value - 16 : value;
}

kernel void gather(global const uchar *data, global const int *indices, global const float *scales,
                   global const uchar *zero_points, global float *y, global const uint *output_shape,
                   uint count, uint gather_axis, uint indices_rank, uint rows, uint cols, uint block_size, uint blocks,
                   uint bits, uint is_signed, uint zeros, uint zero_pitch, int default_zero) {
  uint id = get_global_id(0);
  if (id >= count) return;
  uint output_indices[OUTPUT_RANK], rest = id, token = 0;
  for (int i = OUTPUT_RANK - 1; i >= 0; i--) {
    output_indices[i] = rest % output_shape[i];
    rest /= output_shape[i];
  }
  for (uint i = gather_axis; i < gather_axis + indices_rank; i++) token = token * output_shape[i] + output_indices[i];

  uint data_indices[DATA_RANK];
  for (uint i = 0; i < gather_axis; i++) data_indices[i] = output_indices[i];
  data_indices[gather_axis] = indices[token] + (indices[token] < 0 ? rows : 0);
#ifdef STRAY_STORE
  uint end = OUTPUT_RANK;
#else
  uint end = DATA_RANK;
#endif
  for (uint i = gather_axis + 1; i < end; i++) data_indices[i] = output_indices[i + indices_rank - 1];

  uint row = 0, col = data_indices[DATA_RANK - 1];
  for (int i = 0; i < DATA_RANK - 1; i++) row = row * rows + data_indices[i];
  int zero = zeros ? code(zero_points, row * zero_pitch + col / block_size, bits, is_signed) : default_zero;
  y[id] = (code(data, row * cols + col, bits, is_signed) - zero) * scales[row * blocks + col / block_size];
}
