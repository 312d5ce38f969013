// A work-group for each row. mode: 0 puts eps inside the root, 1 outside it, and 2 only centres.
#define LANES 64
#include "../reduce.h"

kernel void mvn(global const float *x, global const float *operand, global float *y,
                uint T, uint C, uint operand_batches, uint operand_tokens, uint mode, float eps) {
  local float partial[LANES];
  uint lane = get_local_id(0), t = get_group_id(0), b = get_group_id(1);
  x += (b * T + t) * C;
  y += (b * T + t) * C;
#ifndef NO_BOUNDARY_CHECK
  b %= operand_batches;
  t %= operand_tokens;
#endif
  operand += (b * operand_tokens + t) * C;

  float sum = 0, squares = 0;
  for (uint c = lane; c < C; c += LANES) sum += x[c];
  float mean = reduce(partial, sum, false) / C;
  for (uint c = lane; c < C; c += LANES) squares += (x[c] - mean) * (x[c] - mean);
  float variance = reduce(partial, squares, false) / C;
  float divisor = mode == 0 ? sqrt(variance + eps) : mode == 1 ? sqrt(variance) + eps : 1;
  for (uint c = lane; c < C; c += LANES) y[c] = (x[c] - mean) / divisor * operand[c];
}
