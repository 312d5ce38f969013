// `append` builds the present K and V. `attend` takes a block for each query, with its scores in shared memory.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

constexpr int LANES = 64, WARP = 32;

// The sum or maximum of one value from each of the block's threads. All of them get the result.
__device__ float reduce(float value, bool maximum) {
  __shared__ float partial[LANES / WARP];
  for (int step = WARP / 2; step > 0; step /= 2) {
    float other = __shfl_xor_sync(0xffffffff, value, step);
    value = maximum ? fmaxf(value, other) : value + other;
  }
  if (threadIdx.x % WARP == 0) partial[threadIdx.x / WARP] = value;
  __syncthreads();
  value = partial[0];
  for (int warp = 1; warp < LANES / WARP; warp++) value = maximum ? fmaxf(value, partial[warp]) : value + partial[warp];
  __syncthreads();
  return value;
}

// The number of a row of q, k, v or y: [B, S, H, D] if merged, else [B, H, S, D].
__device__ int row_of(int b, int h, int s, int heads, int length, int merged) {
  return merged ? (b * length + s) * heads + h : (b * heads + h) * length + s;
}

template <typename Element>
__global__ void append(const Element *k, const Element *v, const Element *past_key, const Element *past_value,
                       Element *present_key, Element *present_value, int Hkv, int P, int T, int D, int Dv, int merged) {
  int lane = threadIdx.x, j = blockIdx.x, h = blockIdx.y, b = blockIdx.z;
  int from = j < P ? (b * Hkv + h) * P + j : row_of(b, h, j - P, Hkv, T - P, merged), to = (b * Hkv + h) * T + j;
  for (int d = lane; d < D; d += LANES) present_key[to * D + d] = (j < P ? past_key : k)[from * D + d];
  for (int d = lane; d < Dv; d += LANES) present_value[to * Dv + d] = (j < P ? past_value : v)[from * Dv + d];
}

// mask: 0 for none, 1 for one that is added, 2 for booleans. mode: the stage of the scores that goes to qk.
template <typename Element>
__global__ void attend(const Element *q, const Element *present_key, const Element *present_value,
                       const void *attn_mask, Element *y, Element *qk,
                       int H, int Hkv, int Sq, int P, int T, int D, int Dv, int merged,
                       int causal, int mask, int mask_rank, int mode, float scale, float softcap) {
  extern __shared__ float scores[];
  const float hidden = __uint_as_float(0xff800000), lowest = __uint_as_float(0xff7fffff);
  int lane = threadIdx.x, i = blockIdx.x, h = blockIdx.y, b = blockIdx.z;
  int row = row_of(b, h, i, H, Sq, merged), qk_row = ((b * H + h) * Sq + i) * T;
  int first_key = (b * Hkv + h / (H / Hkv)) * T;
  int mask_row = mask_rank == 4 ? qk_row : ((mask_rank == 3 ? h : 0) * Sq + i) * T;

  float top = lowest, total = 0;
  for (int j = lane; j < T; j += LANES) {
    float raw = 0, bias = 0;
    for (int d = 0; d < D; d++) raw += float(q[row * D + d]) * float(present_key[(first_key + j) * D + d]);
    raw *= scale;
    if (mask == 1) bias = float(static_cast<const Element *>(attn_mask)[mask_row + j]);
    if ((mask == 2 && !static_cast<const bool *>(attn_mask)[mask_row + j]) || (causal && j > i + P)) bias = hidden;
    float capped = softcap > 0 ? softcap * tanhf(raw / softcap) : raw, masked = capped + bias;
    if (mode < 3) qk[qk_row + j] = Element(mode == 0 ? raw : mode == 1 ? capped : masked);
    scores[j] = masked;
    top = fmaxf(top, masked);
  }
  top = reduce(top, true);
  for (int j = lane; j < T; j += LANES) total += scores[j] = expf(scores[j] - top);
  total = reduce(total, false);
  if (total == 0) total = 1;  // no key is visible, and the row is zeros

  for (int j = lane; mode == 3 && j < T; j += LANES) qk[qk_row + j] = Element(scores[j] / total);
  for (int d = lane; d < Dv; d += LANES) {
    float sum = 0;
    for (int j = 0; j < T; j++) sum += scores[j] * float(present_value[(first_key + j) * Dv + d]);
    y[row * Dv + d] = Element(sum / total);
  }
}
