title: One query over a long f16 cache
op: attention
sweep:
  keys: [256, 8192, 32768]
inputs:
  q: {shape: [1, 1, 1, 64], dtype: f16}
  k: {shape: [1, 1, keys, 64], dtype: f16}
  v: {shape: [1, 1, keys, 64], dtype: f16}
outputs:
  y: {dtype: f32}
runtimes: [ggml]
