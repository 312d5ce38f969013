// `append` builds the present K and V. `attend` takes a work-group for each query, with its scores in local memory.
#define LANES 32
#include "../reduce.h"

#if defined(HALF)
#define ELEMENT half
float load(global const half *x, uint at) { return vload_half(at, x); }
void store(global half *x, uint at, float value) { vstore_half(value, at, x); }
#elif defined(BFLOAT)
#define ELEMENT ushort
float load(global const ushort *x, uint at) { return as_float((uint)x[at] << 16); }
void store(global ushort *x, uint at, float value) {
  uint bits = as_uint(value);
  x[at] = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;  // to nearest, ties to even
}
#else
#define ELEMENT float
float load(global const float *x, uint at) { return x[at]; }
void store(global float *x, uint at, float value) { x[at] = value; }
#endif

// The number of a row of q, k, v or y: [B, S, H, D] if merged, else [B, H, S, D].
uint row_of(uint b, uint h, uint s, uint heads, uint length, uint merged) {
#ifdef LAYOUTS_SWAPPED
  merged = !merged;
#endif
  return merged ? (b * length + s) * heads + h : (b * heads + h) * length + s;
}

float cap(float score, float softcap) { return softcap > 0 ? softcap * tanh(score / softcap) : score; }

kernel void append(global const ELEMENT *k, global const ELEMENT *v,
                   global const ELEMENT *past_key, global const ELEMENT *past_value,
                   global ELEMENT *present_key, global ELEMENT *present_value,
                   uint Hkv, uint P, uint T, uint D, uint Dv, uint merged) {
  uint lane = get_local_id(0), j = get_group_id(0), h = get_group_id(1), b = get_group_id(2);
  uint from = j < P ? (b * Hkv + h) * P + j : row_of(b, h, j - P, Hkv, T - P, merged), to = (b * Hkv + h) * T + j;
  for (uint d = lane; d < D; d += LANES) store(present_key, to * D + d, load(j < P ? past_key : k, from * D + d));
  for (uint d = lane; d < Dv; d += LANES) store(present_value, to * Dv + d, load(j < P ? past_value : v, from * Dv + d));
}

// mask: 0 for none, 1 for one that is added, 2 for booleans. mode: the stage of the scores that goes to qk.
kernel void attend(global const ELEMENT *q, global const ELEMENT *present_key, global const ELEMENT *present_value,
                   global const uchar *attn_mask, global ELEMENT *y, global ELEMENT *qk, local float *scores,
                   uint H, uint Hkv, uint Sq, uint P, uint T, uint D, uint Dv, uint merged,
                   uint causal, uint mask, uint mask_rank, uint mode, float scale, float softcap) {
  local float partial[LANES];
  uint lane = get_local_id(0), i = get_group_id(0), h = get_group_id(1), b = get_group_id(2);
  uint row = row_of(b, h, i, H, Sq, merged), qk_row = ((b * H + h) * Sq + i) * T;
#ifdef KV_HEAD_MODULO
  uint first_key = (b * Hkv + h % Hkv) * T;
#else
  uint first_key = (b * Hkv + h / (H / Hkv)) * T;
#endif
#ifdef MASK_PER_BATCH
  uint mask_row = mask_rank == 4 ? qk_row : ((mask_rank == 3 ? b : 0) * Sq + i) * T;
#else
  uint mask_row = mask_rank == 4 ? qk_row : ((mask_rank == 3 ? h : 0) * Sq + i) * T;
#endif
#if defined(CAUSAL_BOTTOM_RIGHT)
  int last_visible = (int)(i + T) - (int)Sq;
#elif defined(CAUSAL_IGNORES_PAST)
  int last_visible = i;
#else
  int last_visible = i + P;
#endif

  float top = -FLT_MAX, total = 0;
  for (uint j = lane; j < T; j += LANES) {
    float raw = 0, bias = 0;
    for (uint d = 0; d < D; d++) raw += load(q, row * D + d) * load(present_key, (first_key + j) * D + d);
    raw *= scale;
    if (mask == 1) bias = load((global const ELEMENT *)attn_mask, mask_row + j);
    if ((mask == 2 && !attn_mask[mask_row + j]) || (causal && (int)j > last_visible)) bias = -INFINITY;
#if defined(SOFTCAP_IGNORED)
    float capped = raw, masked = raw + bias;
#elif defined(SOFTCAP_AFTER_MASK)
    float capped = cap(raw, softcap), masked = cap(raw + bias, softcap);
#else
    float capped = cap(raw, softcap), masked = capped + bias;
#endif
    if (mode < 3) store(qk, qk_row + j, mode == 0 ? raw : mode == 1 ? capped : masked);
    scores[j] = masked;
    top = fmax(top, masked);
  }
  top = reduce(partial, top, true);
  for (uint j = lane; j < T; j += LANES) total += scores[j] = exp(scores[j] - top);
  total = reduce(partial, total, false);
  if (total == 0) total = 1;  // no key is visible, and the row is zeros

  for (uint j = lane; mode == 3 && j < T; j += LANES) store(qk, qk_row + j, scores[j] / total);
  for (uint d = lane; d < Dv; d += LANES) {
    float sum = 0;
    for (uint j = 0; j < T; j++) sum += scores[j] * load(present_value, (first_key + j) * Dv + d);
    store(y, row * Dv + d, sum / total);
  }
}
