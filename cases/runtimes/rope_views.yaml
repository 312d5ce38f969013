title: Strided views, which only ggml takes
op: rope
sweep:
  T: [f32, f16]
  batch: [1, 2]
  tokens: {min: 1, max: 40}
  heads: {min: 1, max: 5}
  size: [8, 80, 128]
  partial: [false, true]
  neox: [false, true]
let:
  n_dims: size // 2 if partial else size
inputs:
  x: {shape: [batch, tokens, heads, size], dtype: T, layout: rows, values: normal}
  positions: {shape: [tokens], dtype: i32}
outputs:
  y: {}
runtimes: [ggml]
