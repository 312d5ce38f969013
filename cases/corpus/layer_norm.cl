#include "half.h"
#include "tree.h"

kernel void layer_norm(global const float *x, global const float *scale, global const float *bias, global float *y,
                       int cols, float eps) {
  local float partial[LANES];
  int row = get_group_id(0), lane = get_local_id(0);
  x += row * cols;
  y += row * cols;

  float total = 0.0f;
  for (int i = lane; i < cols; i += LANES) total += x[i];
  float mean = fold(partial, total, false) / cols;
#ifdef HALF_MEAN
  mean = through_half(mean);
#endif

  float squares = 0.0f;
#ifdef ONE_PASS
  for (int i = lane; i < cols; i += LANES) squares += x[i] * x[i];
  float variance = fmax(fold(partial, squares, false) / cols - mean * mean, 0.0f);
#else
  for (int i = lane; i < cols; i += LANES) squares += (x[i] - mean) * (x[i] - mean);
#ifdef UNBIASED
  float variance = fold(partial, squares, false) / max(cols - 1, 1);
#else
  float variance = fold(partial, squares, false) / cols;
#endif
#endif

#if defined(EPS_OUTSIDE)
  float factor = 1.0f / (sqrt(variance) + eps);
#elif defined(EPS_FIXED)
  float factor = rsqrt(variance + 1e-5f);
#else
  float factor = rsqrt(variance + eps);
#endif
  for (int i = lane; i < cols; i += LANES) y[i] = (x[i] - mean) * factor * scale[i] + bias[i];
}
