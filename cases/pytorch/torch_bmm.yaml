title: Batched matrix product
op: matmul
sweep:
  T: [f32, f16, bf16]
  K: {min: 2, max: 16384}
points: [{T: bf16, K: 16384}]
inputs:
  a: {shape: [3, 9, K], dtype: T}
  b: {shape: [3, K, 16], dtype: T}
outputs:
  y: {}
kernels:
  - {name: eager, source: "variants.py:eager_bmm"}
  - {name: compiled, source: "variants.py:compiled_bmm"}
  # XLA tunes its kernels for each shape, so it gets only a few.
  - {name: jax, source: "variants.py:jax_bmm", where: "K in [33, 768, 16384]"}
