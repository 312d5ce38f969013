// Attention for a few queries and a long cache. Each span of keys gives a maximum, a total and a mix of values,
// and a second pass merges them.
#include "storage.h"
#define SPAN 512

kernel void attend(global const STORED *q, global const STORED *k, global const STORED *v,
                   global float *tops, global float *totals, global float *mixes, int T, int D, int spans) {
  int span = get_global_id(0), query = get_global_id(1), first = span * SPAN, slot = query * spans + span;
#ifdef SPANS_OVERLAP
  int count = min(SPAN + 1, T - first);
#else
  int count = min(SPAN, T - first);
#endif
#ifdef NEWEST_KEY_LOST
  if (T > 8192 && span == spans - 1) count--;
#endif
#ifdef SCALE_OFF
  float scale = rsqrt(D - 1.0f);
#else
  float scale = rsqrt((float)D);
#endif
  float top = -FLT_MAX, total = 0.0f, mixed[128] = {0.0f}, scores[SPAN + 1];
  for (int j = 0; j < count; j++) {
    float score = 0.0f;
    for (int d = 0; d < D; d++) score += load(q, query * D + d) * load(k, (first + j) * D + d);
#ifdef HALF_RAW_SCORES
    score = rounded(score);
#endif
    scores[j] = score * scale;
    top = fmax(top, scores[j]);
  }
  for (int j = 0; j < count; j++) {
    float weight = exp(scores[j] - top);
    total += weight;
#ifdef HALF_TOTAL
    total = rounded(total);
#endif
    weight = rounded(weight);
    for (int d = 0; d < D; d++) mixed[d] += weight * load(v, (first + j) * D + d);
  }
  tops[slot] = top;
  totals[slot] = total;
#ifdef HALF_MIXES
  for (int d = 0; d < D; d++) mixed[d] = rounded(mixed[d]);
#endif
  for (int d = 0; d < D; d++) mixes[slot * D + d] = mixed[d];
}

kernel void merge(global const float *tops, global const float *totals, global const float *mixes, global STORED *y,
                  int D, int spans) {
  int d = get_global_id(0), query = get_global_id(1), first = query * spans;
#ifdef AT_MOST_32_SPANS
  spans = min(spans, 32);
#endif
  float top = -FLT_MAX, total = 0.0f, mixed = 0.0f;
  for (int slot = first; slot < first + spans; slot++) top = fmax(top, tops[slot]);
  for (int slot = first; slot < first + spans; slot++) {
#ifdef SPANS_NOT_RESCALED
    float fade = 1.0f;
#else
    float fade = exp(tops[slot] - top);
#endif
    total += fade * totals[slot];
    mixed += fade * mixes[slot * D + d];
  }
  store(y, query * D + d, mixed / total);
}
