title: Cosine
op: cos
sweep:
  T: [f32, f16, bf16]
  cols: {min: 125, max: 132}
inputs:
  x: {shape: [63, cols], dtype: T}
outputs:
  y: {}
kernels:
  - {name: eager, source: "variants.py:eager_cos"}
  - {name: compiled, source: "variants.py:compiled_cos"}
  - {name: jax, source: "variants.py:jax_cos"}
