// Along one axis, with the padding counted.
kernel void average_pool(global const float *x, global float *y, int width, int window, int stride, int pad) {
  int place = get_global_id(0), channel = get_global_id(1);
  int first = place * stride - pad, end = min(first + window, width + pad);
  float total = 0.0f;
  for (int i = max(first, 0); i < min(end, width); i++) total += x[channel * width + i];
#ifdef WHOLE_WINDOW
  y[channel * get_global_size(0) + place] = total / window;
#else
  y[channel * get_global_size(0) + place] = total / (end - first);
#endif
}
