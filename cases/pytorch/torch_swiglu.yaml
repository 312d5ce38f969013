title: SwiGLU, as in Llama
op: swiglu
sweep:
  T: [f32, f16, bf16]
  cols: {min: 125, max: 132}
inputs:
  gate: {shape: [63, cols], dtype: T}
  up: {shape: [63, cols], dtype: T}
outputs:
  y: {}
kernels:
  - {name: eager, source: "variants.py:eager_swiglu"}
  - {name: compiled, source: "variants.py:compiled_swiglu"}
  - {name: jax, source: "variants.py:jax_swiglu"}
