// The nearest element along one axis, for half-pixel centres. A tie goes to the later one.
kernel void resize(global const float *x, global float *y, int width, int new_width) {
  int i = get_global_id(0);
#if defined(FLOAT_INDEX)
  int nearest = (int)((i + 0.5f) / ((float)new_width / width));
#elif defined(TIES_DOWN)
  int nearest = ((2 * i + 1) * width - 1) / (2 * new_width);
#else
  int nearest = (2 * i + 1) * width / (2 * new_width);
#endif
  y[i] = x[nearest];
}
