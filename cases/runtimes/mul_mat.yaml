op: mul_mat
sweep:
  W: [f32, f16, bf16, q4_0, q4_1, q5_0, q5_1, q8_0, q2_k, q3_k, q4_k, q5_k, q6_k]
  M: {min: 1, max: 140}
  N: {min: 1, max: 300}
  depth: {min: 1, max: 4100}
  heads: [1, 2]
  shared: [1, 3]
let:
  block: 1 if W in [f32, f16, bf16] else 32 if W in [q4_0, q4_1, q5_0, q5_1, q8_0] else 256
  K: ceil(depth / block) * block
inputs:
  weights: {shape: [heads, N, K], dtype: W}
  x: {shape: [heads * shared, M, K]}
outputs:
  y: {dtype: f32}
runtimes: [ggml]
