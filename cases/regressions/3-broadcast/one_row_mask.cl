// A work-group for each query. It takes the keys in tiles of LANES, with a running maximum and total.
#define LANES 32
#define MAX_D 128
#include "../reduce.h"

kernel void attend(global const float *q, global const float *k, global const float *v,
                   global const float *attn_mask, global float *y, uint H, uint Sq, uint K, uint D, float scale,
                   uint mask_batches, uint mask_heads, uint mask_rows, uint mask_cols) {
  local float partial[LANES], weights[LANES], sums[MAX_D];
  uint lane = get_local_id(0), i = get_group_id(0), h = get_group_id(1), b = get_group_id(2), head = b * H + h;
  q += (head * Sq + i) * D;
  y += (head * Sq + i) * D;
  k += head * K * D;
  v += head * K * D;
  attn_mask += (b % mask_batches * mask_heads + h % mask_heads) * mask_rows * mask_cols;
#if defined(ROW_PER_QUERY)
  attn_mask += i * mask_cols;
#elif defined(STRIDE_OF_QUERIES)
  attn_mask += i % mask_rows * Sq;
#elif defined(HEADS_AS_ROWS)
  attn_mask += i % mask_heads * mask_cols;
#else
  attn_mask += i % mask_rows * mask_cols;
#endif

  // The maximum starts finite, so that a tile with no visible key does not give -inf - -inf.
  float top = -FLT_MAX, total = 0;
  for (uint d = lane; d < D; d += LANES) sums[d] = 0;
  for (uint first = 0; first < K; first += LANES) {
    uint j = first + lane;
    float score = -INFINITY;
    if (j < K) {
      float dot = 0;
      for (uint d = 0; d < D; d++) dot += q[d] * k[j * D + d];
      score = dot * scale + attn_mask[j % mask_cols];
    }
    float new_top = fmax(top, reduce(partial, score, true)), shrink = exp(top - new_top);
    top = new_top;
    weights[lane] = exp(score - top);
    total = total * shrink + reduce(partial, weights[lane], false);
    for (uint d = lane; d < D; d += LANES) {
      float sum = sums[d] * shrink;
      for (uint n = 0; n < min((uint)LANES, K - first); n++) sum += weights[n] * v[(first + n) * D + d];
      sums[d] = sum;
    }
  }
  for (uint d = lane; d < D; d += LANES) y[d] = total == 0 ? 0 : sums[d] / total;
}
