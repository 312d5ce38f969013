op: attention
sweep:
  B: {min: 1, max: 2}
  KV: {min: 1, max: 3}
  share: {min: 1, max: 3}
  S: {min: 1, max: 40}
  T: {min: 1, max: 40}
  D: {min: 1, max: 16}
let:
  H: KV * share
attrs: {is_causal: true}
inputs:
  q: {shape: [B, H, S, D]}
  k: {shape: [B, KV, T, D]}
  v: {shape: [B, KV, T, D]}
outputs:
  y: {}
kernels:
  - &online
    name: online
    source: attention.cl
    threads: [D, S, B * H]
  - <<: *online
    name: anchored-at-end
    defines: {ANCHORED_AT_END: true}
    expect: fail
    note: "causal: the triangle starts from the other corner"
  - <<: *online
    name: heads-interleaved
    defines: {HEADS_INTERLEAVED: true}
    expect: fail
    note: "indexing: query heads take KV heads in turn, not in runs"
  - <<: *online
    name: batch-by-query-heads
    defines: {BATCH_BY_QUERY_HEADS: true}
    expect: fail
    note: "indexing: the batch of K and V is stepped by the query heads"
