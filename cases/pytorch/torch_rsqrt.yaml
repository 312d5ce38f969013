title: Reciprocal square root
op: rsqrt
sweep:
  T: [f32, f16, bf16]
  cols: {min: 125, max: 132}
inputs:
  x: {shape: [63, cols], dtype: T}
outputs:
  y: {}
kernels:
  - {name: eager, source: "variants.py:eager_rsqrt"}
  - {name: compiled, source: "variants.py:compiled_rsqrt"}
  - {name: jax, source: "variants.py:jax_rsqrt"}
