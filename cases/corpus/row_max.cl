#include "tree.h"

kernel void row_max(global const float *data, global float *y, int cols) {
  local float partial[LANES];
  int row = get_group_id(0), lane = get_local_id(0);
#ifdef FIRST_TOP
  float top = FIRST_TOP;
#else
  float top = -INFINITY;
#endif
#ifdef READS_PAST
  for (int i = lane; i <= cols - (row + 1 < get_num_groups(0)); i += LANES) top = fmax(top, data[row * cols + i]);
#else
  for (int i = lane; i < cols; i += LANES) top = fmax(top, data[row * cols + i]);
#endif
  top = fold(partial, top, true);
  if (lane == 0) y[row] = top;
}
