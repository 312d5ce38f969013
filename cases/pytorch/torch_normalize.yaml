title: Rows scaled to unit length
op: lp_norm
sweep:
  T: [f32, f16, bf16]
  cols: {min: 2, max: 70000}
inputs:
  x: {shape: [4, cols], dtype: T}
outputs:
  y: {}
attrs: {eps: 1.0e-12}
kernels:
  - {name: eager, source: "variants.py:eager_normalize"}
  - {name: compiled, source: "variants.py:compiled_normalize"}
  - {name: jax, source: "variants.py:jax_normalize"}
