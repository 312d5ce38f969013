// RoPE in place, on [tokens, size], with the two halves of a row paired.
kernel void rotary(global float *x, global const float *cos_cache, global const float *sin_cache, int size) {
  int pair = get_global_id(0), token = get_global_id(1), pairs = size / 2;
  global float *first = x + token * size + pair, *second = first + pairs;
  float c = cos_cache[token * pairs + pair], s = sin_cache[token * pairs + pair];
  float a = *first, b = *second;
  *first = a * c - b * s;
#ifdef RELOADED
  a = *first;
#endif
  *second = a * s + b * c;
}
