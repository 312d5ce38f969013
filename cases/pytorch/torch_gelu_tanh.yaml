title: GELU by tanh
op: gelu
sweep:
  T: [f32, f16, bf16]
  cols: {min: 125, max: 132}
inputs:
  x: {shape: [63, cols], dtype: T}
outputs:
  y: {}
attrs: {approximate: tanh}
kernels:
  - {name: eager, source: "variants.py:eager_gelu_tanh"}
  - {name: compiled, source: "variants.py:compiled_gelu_tanh"}
  - {name: jax, source: "variants.py:jax_gelu_tanh"}
