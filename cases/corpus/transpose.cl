#define TILE 8

kernel void transpose(global const float *data, global float *y, int rows, int cols) {
  local float tile[TILE][TILE];
  int across = get_local_id(0), down = get_local_id(1);
  int left = get_group_id(0) * TILE, top = get_group_id(1) * TILE;
  if (top + down < rows && left + across < cols) tile[down][across] = data[(top + down) * cols + left + across];
#ifndef NO_BARRIER
  barrier(CLK_LOCAL_MEM_FENCE);
#endif
  if (left + down >= cols || top + across >= rows) return;
#if defined(OLD_PITCH)
  y[(left + down) * cols + top + across] = tile[across][down];
#elif defined(TILE_NOT_TURNED)
  bool whole = left + TILE <= cols && top + TILE <= rows;
  y[(left + down) * rows + top + across] = whole ? tile[down][across] : tile[across][down];
#else
  y[(left + down) * rows + top + across] = tile[across][down];
#endif
}
