// Causal attention with grouped heads and an online softmax. One work-item to an element of the output.
kernel void attention(global const float *q, global const float *k, global const float *v, global float *y,
                      int H, int KV, int S, int T, int D) {
  int d = get_global_id(0), query = get_global_id(1), head = get_global_id(2) % H, batch = get_global_id(2) / H;
#if defined(HEADS_INTERLEAVED)
  int shared_head = batch * KV + head % KV;
#elif defined(BATCH_BY_QUERY_HEADS)
  int shared_head = batch * H + head / (H / KV);
#else
  int shared_head = batch * KV + head / (H / KV);
#endif
  int row = ((batch * H + head) * S + query) * D;
#ifdef ANCHORED_AT_END
  int last = max(query + T - S, 0);
#else
  int last = min(query, T - 1);
#endif

  float top = -FLT_MAX, total = 0.0f, mixed = 0.0f;
  for (int key = 0; key <= last; key++) {
    int start = (shared_head * T + key) * D;
    float score = 0.0f;
    for (int i = 0; i < D; i++) score += q[row + i] * k[start + i];
    score *= rsqrt((float)D);
    float higher = fmax(top, score), fade = exp(top - higher), weight = exp(score - higher);
    total = total * fade + weight;
    mixed = mixed * fade + weight * v[start + d];
    top = higher;
  }
  y[row + d] = mixed / total;
}
