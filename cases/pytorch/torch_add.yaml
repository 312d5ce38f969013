title: Addition, with a broadcast row
op: add
sweep:
  T: [f32, f16, bf16]
  cols: {min: 125, max: 132}
inputs:
  a: {shape: [63, cols], dtype: T}
  b: {shape: [cols], dtype: T}
outputs:
  y: {}
kernels:
  - {name: eager, source: "variants.py:eager_add"}
  - {name: compiled, source: "variants.py:compiled_add"}
  - {name: jax, source: "variants.py:jax_add"}
