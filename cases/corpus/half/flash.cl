// Flash attention with grouped heads. One work-item takes a query through the keys, a tile at a time.
#include "storage.h"
#define TILE 64

bool visible(int key, int query) {
#if !defined(CAUSAL)
  return true;
#elif defined(HALF_POSITIONS)
  return rounded(key) <= rounded(query);
#elif defined(WINDOW_LEFT_ON)
  return key <= query && query - key < 256;
#elif defined(TILE_TAKEN_AS_VISIBLE)
  return key <= query || key / TILE * TILE + TILE - 1 <= query + 1;
#else
  return key <= query;
#endif
}

kernel void flash(global const STORED *q, global const STORED *k, global const STORED *v, global STORED *y,
                  int H, int KV, int S, int T, int D) {
  int query = get_global_id(0), head = get_global_id(1);
  int row = (head * S + query) * D, cache = head / (H / KV) * T * D, end = T;
#ifdef CAUSAL
  end = min(T, (query / TILE + 1) * TILE);
#endif
#ifdef WHOLE_TILES_WHEN_LONG
  if (end > 2048) end -= end % TILE;
#endif
  float top = -FLT_MAX, total = 0.0f, mixed[128] = {0.0f}, scores[TILE];
  for (int first = 0; first < end; first += TILE) {
    int count = min(TILE, end - first);
    float higher = top;
    for (int j = 0; j < count; j++) {
      float score = 0.0f;
      for (int d = 0; d < D; d++) score += load(q, row + d) * load(k, cache + (first + j) * D + d);
#ifdef FINITE_MASK
      scores[j] = score * rsqrt((float)D) + (visible(first + j, query) ? 0.0f : -10000.0f);
#else
      scores[j] = visible(first + j, query) ? score * rsqrt((float)D) : -INFINITY;
#endif
      higher = fmax(higher, scores[j]);
    }
#ifdef PADDING_COUNTED
    if (count < TILE) higher = fmax(higher, 0.0f);
#endif

    float fade = exp(top - higher);
#ifdef SMALL_RISES_IGNORED
    if (higher - top < 0.125f) fade = 1.0f;
#endif
#ifndef TOTAL_NOT_RESCALED
    total *= fade;
#endif
    for (int d = 0; d < D; d++) mixed[d] *= fade;
    for (int j = 0; j < count; j++) {
      int key = first + j;
#ifdef VALUES_WRAP
      key %= 4096;
#endif
      float weight = exp(scores[j] - higher);
      total += weight;
      weight = rounded(weight);
      for (int d = 0; d < D; d++) mixed[d] += weight * load(v, cache + key * D + d);
    }
#ifdef PADDING_COUNTED
    if (count < TILE) total += (TILE - count) * exp(-higher);
#endif
#ifdef HALF_OUTPUT_SUMS
    for (int d = 0; d < D; d++) mixed[d] = rounded(mixed[d]);
#endif
#ifdef HALF_MAXIMUM
    top = rounded(higher);
#else
    top = higher;
#endif
  }
  for (int d = 0; d < D; d++) store(y, row + d, mixed[d] / total);
}
