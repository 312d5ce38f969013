title: Masks of every rank, with small heads, and values of another size than the keys
op: attention
sweep:
  T: [f32, f16]
  queries: {min: 1, max: 70}
  keys: {min: 1, max: 300}
  masked: [keys, pairs, heads, batches, padding, all]
  head: [tiny, odd, unequal]
let:
  size: "{'tiny': 8, 'odd': 5, 'unequal': 24}[head]"
  mask: "{'keys': [keys], 'pairs': [queries, keys], 'heads': [3, queries, keys], 'batches': [2, 1, queries, keys], 'padding': [2, 1, 1, keys], 'all': [2, 3, queries, keys]}[masked]"
inputs:
  q: {shape: [2, 3, queries, size], dtype: T}
  k: {shape: [2, 3, keys, size], dtype: T}
  v: {shape: [2, 3, keys, 16 if head == 'unequal' else size], dtype: T}
  attn_mask: {shape: mask, dtype: T}
outputs:
  y: {}
precision: {intermediates: T}
runtimes: [onnxruntime, openvino]
