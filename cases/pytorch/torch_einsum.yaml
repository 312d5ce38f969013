title: Attention's output projection, as an einsum
op: numpy_ops.py:einsum
sweep:
  T: [f32, f16, bf16]
  H: {min: 2, max: 128}
points: [{T: bf16, H: 128}]
inputs:
  x: {shape: [9, H, 128], dtype: T}
  w: {shape: [H, 128, 24], dtype: T}
outputs:
  y: {}
kernels:
  - {name: eager, source: "variants.py:eager_einsum"}
  - {name: compiled, source: "variants.py:compiled_einsum"}
  # XLA tunes its kernels for each shape, so it gets only a few.
  - {name: jax, source: "variants.py:jax_einsum", where: "H in [3, 32, 128]"}
