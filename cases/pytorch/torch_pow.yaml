title: Power
op: pow
sweep:
  T: [f32, f16, bf16]
  cols: {min: 125, max: 132}
inputs:
  x: {shape: [63, cols], dtype: T}
  y: {shape: [63, cols], dtype: T}
outputs:
  z: {}
kernels:
  - {name: eager, source: "variants.py:eager_pow"}
  - {name: compiled, source: "variants.py:compiled_pow"}
  - {name: jax, source: "variants.py:jax_pow"}
