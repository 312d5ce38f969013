title: Error function
op: erf
sweep:
  T: [f32, f16, bf16]
  cols: {min: 125, max: 132}
inputs:
  x: {shape: [63, cols], dtype: T}
outputs:
  y: {}
kernels:
  - {name: eager, source: "variants.py:eager_erf"}
  - {name: compiled, source: "variants.py:compiled_erf"}
  - {name: jax, source: "variants.py:jax_erf"}
