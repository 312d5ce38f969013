// The tanh form of GELU, four elements to a work-item.
#ifndef ROOT
#define ROOT 0.7978845608f
#endif
#ifndef CUBIC
#define CUBIC 0.044715f
#endif

float gelu(float x) {
  float inner = ROOT * (x + CUBIC * x * x * x);
#if defined(BY_SIGMOID)
  return x / (1.0f + exp(-2.0f * inner));
#elif defined(TANH_BY_EXP)
  float grown = exp(2.0f * inner);
  return 0.5f * x * (1.0f + (grown - 1.0f) / (grown + 1.0f));
#elif defined(BY_ERF)
  return 0.5f * x * (1.0f + erf(x * M_SQRT1_2_F));
#elif defined(CLAMPED)
  return 0.5f * x * (1.0f + tanh(clamp(inner, -5.0f, 5.0f)));
#else
  return 0.5f * x * (1.0f + tanh(inner));
#endif
}

kernel void activate(global const float *x, global float *y, int n) {
  int first = get_global_id(0) * 4;
#if defined(TAIL_UNWRITTEN)
  int end = first + 4 <= n ? first + 4 : first;
#elif defined(TAIL_OVERRUN)
  int end = first < n ? first + 4 : first;
#else
  int end = min(first + 4, n);
#endif
  for (int i = first; i < end; i++) y[i] = gelu(x[i]);
}
