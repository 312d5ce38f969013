title: Division
op: div
sweep:
  T: [f32, f16, bf16]
  cols: {min: 125, max: 132}
inputs:
  a: {shape: [63, cols], dtype: T}
  b: {shape: [63, cols], dtype: T}
outputs:
  y: {}
kernels:
  - {name: eager, source: "variants.py:eager_div"}
  - {name: compiled, source: "variants.py:compiled_div"}
  - {name: jax, source: "variants.py:jax_div"}
