title: Unbiased variance of each row
op: numpy_ops.py:variance
sweep:
  T: [f32, f16, bf16]
  cols: {min: 2, max: 70000}
inputs:
  x: {shape: [4, cols], dtype: T}
outputs:
  y: {}
kernels:
  - {name: eager, source: "variants.py:eager_variance"}
  - {name: compiled, source: "variants.py:compiled_variance"}
  - {name: jax, source: "variants.py:jax_variance"}
