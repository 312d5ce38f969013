title: Masks for each head and each batch
op: attention
sweep:                          # few values, as each new shader takes seconds to compile on lavapipe
  mask: [per_head, per_batch, per_both]
  shared: [4]
  queries: [1, 70]
  keys: [600]
deep_points:
  - {mask: per_head, shared: 1, queries: 3, keys: 2100}
  - {mask: per_both, queries: 70, keys: 2048}
let:
  batches: 2 if mask in ['per_batch', 'per_both'] else 1
  heads: 2 * shared if mask in ['per_head', 'per_both'] else 1
inputs:
  q: {shape: [2, 2 * shared, queries, 64], dtype: f16, values: normal}
  k: {shape: [2, 2, keys, 64], dtype: f16, values: normal}
  v: {shape: [2, 2, keys, 64], dtype: f16, values: normal}
  attn_mask: {shape: [batches, heads, queries, keys], dtype: f16}
outputs:
  y: {}
precision: {accumulate: f16}
runtimes: [ggml]
