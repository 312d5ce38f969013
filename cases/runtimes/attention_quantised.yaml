title: A quantised cache
op: attention
sweep:
  Q: [q8_0, q4_0]
  queries: [1, 33]
  keys: {min: 1, max: 600}
inputs:
  q: {shape: [1, 4, queries, 64], values: normal}
  k: {shape: [1, 2, keys, 64], dtype: Q, values: normal}
  v: {shape: [1, 2, keys, 64], dtype: Q, values: normal}
outputs:
  y: {dtype: f32}
precision: {operands: q8, intermediates: f16}
runtimes: [ggml]
