title: Running sums
op: cumsum
sweep:
  T: [f32, f16, bf16]
  cols: {min: 2, max: 70000}
inputs:
  x: {shape: [4, cols], dtype: T}
outputs:
  y: {}
kernels:
  - {name: eager, source: "variants.py:eager_cumsum"}
  - {name: compiled, source: "variants.py:compiled_cumsum"}
  - {name: jax, source: "variants.py:jax_cumsum"}
