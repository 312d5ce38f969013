title: Aligned views, as ggml's Vulkan backend aborts on others
op: mul_mat
sweep:
  W: [f32, f16, bf16]
  M: [1, 3, 9, 33]
  N: {min: 1, max: 70}
  K: {min: 1, max: 300}
  heads: [1, 2]
  shared: [1, 3]
inputs:
  weights: {shape: [heads, N, K], dtype: W, layout: {kind: rows, align: 8}, values: normal}
  x: {shape: [heads * shared, M, K], layout: {kind: rows, align: 8}, values: normal}
outputs:
  y: {dtype: f32}
precision: {operands: bf16 if W == bf16 else f16}
runtimes: [ggml]
