title: Head sizes, and values narrower than keys
op: attention
sweep:                          # few values, as each new shader takes seconds to compile on lavapipe
  size: [8, 40]
  queries: [33]
  keys: [5, 70]
deep_points:
  - {size: 8, queries: 1, keys: 300}
  - {size: 80, keys: 256}
  - {size: 128, queries: 1, keys: 2100}
  - {size: 256, keys: 300}
inputs:
  q: {shape: [1, 4, queries, size], dtype: f16, values: normal}
  k: {shape: [1, 2, keys, size], dtype: f16, values: normal}
  v: {shape: [1, 2, keys, 24 if size == 40 else size], dtype: f16, values: normal}
outputs:
  y: {}
runtimes: [ggml]
