title: A quantised cache
op: attention
sweep:                          # few values, as each new shader takes seconds to compile on lavapipe
  Q: [q8_0]
  queries: [1]
  keys: [70, 600]
deep_points:
  - {Q: q4_0}
  - {Q: q8_0, queries: 33, keys: 256}
  - {Q: q4_0, queries: 33, keys: 600}
  - {Q: q5_1, queries: 33, keys: 600}
inputs:
  q: {shape: [1, 4, queries, 64], values: normal}
  k: {shape: [1, 2, keys, 64], dtype: Q, values: normal}
  v: {shape: [1, 2, keys, 64], dtype: Q, values: normal}
outputs:
  y: {dtype: f32}
precision: {operands: q8, intermediates: f16}
runtimes: [ggml]
