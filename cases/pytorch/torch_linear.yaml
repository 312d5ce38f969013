title: Linear layer, with a bias
op: gemm
sweep:
  T: [f32, f16, bf16]
  M: [16]
  N: [40]
  K: {min: 2, max: 16384}
points:
  - {T: f32, M: 128, N: 256, K: 4096}
  - {T: f16, M: 128, N: 256, K: 4096}
  - {T: bf16, M: 128, N: 256, K: 4096}
  - {T: bf16, K: 16384}
inputs:
  a: {shape: [M, K], dtype: T}
  b: {shape: [N, K], dtype: T}
  c: {shape: [N], dtype: T}
outputs:
  y: {}
attrs: {trans_b: true}
kernels:
  - {name: eager, source: "variants.py:eager_linear"}
  - {name: compiled, source: "variants.py:compiled_linear"}
  # XLA tunes its kernels for each shape, so it gets only a few.
  - {name: jax, source: "variants.py:jax_linear", where: "K in [33, 768, 16384] or N == 256"}
