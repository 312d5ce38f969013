title: Masks for each head and each batch
op: attention
sweep:
  mask: [plain, per_head, per_batch, per_both]
  shared: [1, 4]
  queries: [1, 3, 70]
  keys: {min: 1, max: 2100}
  softcap: [0.0, 30.0]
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
