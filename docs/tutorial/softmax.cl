// Softmax of each row of x. One work-group of 64 takes a row.
#define LANES 64

float fold(local float *held, float value, bool maximum) {
  int lane = get_local_id(0);
  held[lane] = value;
  for (int gap = LANES / 2; gap > 0; gap /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < gap) held[lane] = maximum ? fmax(held[lane], held[lane + gap]) : held[lane] + held[lane + gap];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  value = held[0];
  barrier(CLK_LOCAL_MEM_FENCE);
  return value;
}

__attribute__((reqd_work_group_size(LANES, 1, 1)))
kernel void softmax(global const float *x, global float *y, int cols) {
  local float held[LANES];
  int row = get_group_id(0), lane = get_local_id(0);
  x += row * cols;
  y += row * cols;

  float top = 0.0f;
  for (int i = lane; i < cols; i += LANES) top = fmax(top, x[i]);
  top = fold(held, top, true);

  float total = 0.0f;
  for (int i = lane; i < cols; i += LANES) total += exp(x[i] - top);
  total = fold(held, total, false);

  for (int i = lane; i < cols; i += LANES) y[i] = exp(x[i] - top) / total;
}
