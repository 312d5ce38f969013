// The tanh form of GELU, written as a sigmoid. The activation is rounded to the storage type before the product.
#include "storage.h"

kernel void geglu(global const STORED *gate, global const STORED *up, global STORED *y) {
  int i = get_global_id(0);
  float x = load(gate, i), inner = 1.59576912f * (x + 0.044715f * x * x * x);
#if defined(HALF_EXPONENTIAL)
  float grown = rounded(exp(inner)), share = grown / (grown + 1.0f);
#elif defined(EARLY_SATURATION)
  float share = 1.0f / (1.0f + exp(-fmin(inner, 5.8f)));
#else
  float share = 1.0f / (1.0f + exp(-inner));
#endif
#ifdef HALF_PRODUCT_FIRST
  store(y, i, rounded(x * load(up, i)) * share);
#else
  store(y, i, rounded(x * share) * load(up, i));
#endif
}
