op: rope
sweep:
  T: [f32, f16]
  batch: {min: 1, max: 3}
  tokens: {min: 1, max: 300}
  heads: {min: 1, max: 9}
  size: {min: 4, max: 264, multiple_of: 4}
  partial: [false, true]
  neox: [false, true]
  freq_base: [10000.0, 500000.0]
  freq_scale: [1.0, 0.25]
let:
  n_dims: size // 2 if partial else size
inputs:
  x: {shape: [batch, tokens, heads, size], dtype: T}
  positions: {shape: [tokens], dtype: i32}
outputs:
  y: {}
runtimes: [ggml]
