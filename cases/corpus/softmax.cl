#include "half.h"
#include "tree.h"

float weight(float x) {
#if defined(LOG2E)
  return exp2(x * LOG2E);
#elif defined(CUBIC_EXP)
  float power = fmax(x * M_LOG2E_F, -126.0f), whole = floor(power), f = power - whole;
  return ldexp(1.0f + f * (0.6951786f + f * (0.2261587f + f * 0.0786627f)), (int)whole);
#else
  return exp(x);
#endif
}

kernel void softmax(global const float *x, global float *y, int cols, int x_start, int x_pitch, int y_start, int y_pitch) {
  local float partial[LANES];
  int row = get_group_id(0), lane = get_local_id(0);
  x += x_start + row * x_pitch;
  y += y_start + row * y_pitch;

#ifdef FIRST_TOP
  float top = FIRST_TOP;
#else
  float top = -FLT_MAX;
#endif
  for (int i = lane; i < cols; i += LANES) top = fmax(top, x[i]);
  top = fold(partial, top, true);
#ifdef NO_MAX
  top = 0.0f;
#endif

  float total = 0.0f;
  for (int i = lane; i < cols; i += LANES) {
#ifdef LONE_TAIL_LOST
    if (i == cols - 1 && i > 0 && lane == 0) break;
#endif
    total += weight(x[i] - top);
  }
  total = fold(partial, total, false);
#ifdef HALF_TOTAL
  total = through_half(total);
#endif
#ifdef PADDED_TOTAL
  total += 1e-5f;
#endif
#ifdef SCALED_ROW
  if (row == 32) total *= 1.0001f;
#endif

  for (int i = lane; i < cols; i += LANES) y[i] = weight(x[i] - top) / total;
}
