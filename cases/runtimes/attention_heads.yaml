title: Head sizes, and values narrower than keys
op: attention
sweep:
  size: [8, 40, 80, 128]
  narrower: [false, true]
  queries: [1, 33]
  keys: {min: 1, max: 300}
inputs:
  q: {shape: [1, 4, queries, size], dtype: f16, values: normal}
  k: {shape: [1, 2, keys, size], dtype: f16, values: normal}
  v: {shape: [1, 2, keys, 24 if narrower else size], dtype: f16, values: normal}
outputs:
  y: {}
where: size == 40 or not narrower   # ggml compiles a shader for each pair, which takes seconds on lavapipe
runtimes: [ggml]
