title: One query over a long f16 cache
op: attention
sweep:
  keys: {min: 256, max: 32768, multiple_of: 256}
inputs:
  q: {shape: [1, 1, 1, 64]}
  k: {shape: [1, 1, keys, 64], dtype: f16}
  v: {shape: [1, 1, keys, 64], dtype: f16}
outputs:
  y: {}
runtimes:
  - {name: ggml, precision: {operands: f16}}
