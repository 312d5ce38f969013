// RoPE from tables, on [heads, tokens, size] with the two halves of a row paired. Each product is rounded.
#include "storage.h"

kernel void rotary(global const STORED *x, global const STORED *cos_cache, global const STORED *sin_cache,
                   global const int *position_ids, global STORED *y, int tokens, int size, int context) {
  int pair = get_global_id(0), token = get_global_id(1), pairs = size / 2;
  int first = (get_global_id(2) * tokens + token) * size + pair, position = position_ids[token];
#if defined(HALF_POSITIONS)
  position = min((int)rounded(position), context - 1);
#elif defined(OLD_CONTEXT)
  position = min(position, 4095);
#endif
  float c = load(cos_cache, position * pairs + pair), s = load(sin_cache, position * pairs + pair);
#ifdef MAGNITUDE_SCALED
  c *= 1.02f;
  s *= 1.02f;
#endif
  float a = load(x, first), b = load(x, first + pairs);
  store(y, first, rounded(a * c) - rounded(b * s));
  store(y, first + pairs, rounded(a * s) + rounded(b * c));
}
