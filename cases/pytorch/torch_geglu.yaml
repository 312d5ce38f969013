title: GeGLU, as in Gemma
op: geglu
sweep:
  T: [f32, f16, bf16]
  cols: {min: 125, max: 132}
inputs:
  gate: {shape: [63, cols], dtype: T}
  up: {shape: [63, cols], dtype: T}
outputs:
  y: {}
attrs: {approximate: tanh}
kernels:
  - {name: eager, source: "variants.py:eager_geglu"}
  - {name: compiled, source: "variants.py:compiled_geglu"}
  - {name: jax, source: "variants.py:jax_geglu"}
