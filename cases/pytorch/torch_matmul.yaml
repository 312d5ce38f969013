title: Matrix product
op: matmul
sweep:
  T: [f32, f16, bf16]
  M: {min: 2, max: 130}
  N: [40]
  K: {min: 2, max: 16384}
points:
  - {T: f32, M: 128, N: 256, K: 4096}
  - {T: f16, M: 128, N: 256, K: 4096}
  - {T: bf16, M: 128, N: 256, K: 4096}
  - {T: bf16, M: 7, N: 40, K: 16384}
inputs:
  a: {shape: [M, K], dtype: T, layout: any}
  b: {shape: [K, N], dtype: T, layout: any}
outputs:
  y: {}
kernels:
  - {name: eager, source: "variants.py:eager_matmul"}
  - {name: compiled, source: "variants.py:compiled_matmul"}
  # XLA tunes its kernels for each shape, so it gets only a few.
  - {name: jax, source: "variants.py:jax_matmul", where: "M == 7 and K in [33, 768, 16384] or N == 256"}
