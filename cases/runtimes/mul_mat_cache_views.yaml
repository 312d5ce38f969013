title: The filled part of a cache, whose heads are dense and have gaps between them
op: mul_mat
sweep:
  W: [f32, f16]
  M: [1, 3, 33]
  N: {min: 1, max: 70}
  K: [8, 64]
  gaps: [weights, x]
let:
  weight_rows: N + 2 * (gaps == 'weights')
  x_rows: M + 2 * (gaps == 'x')
inputs:
  weights: {shape: [2, N, K], dtype: W, layout: {offset: 0, strides: [weight_rows * K, K, 1]}, values: normal}
  x: {shape: [2, M, K], layout: {offset: 0, strides: [x_rows * K, K, 1]}, values: normal}
outputs:
  y: {dtype: f32}
precision: {operands: f16}
runtimes: [ggml]
