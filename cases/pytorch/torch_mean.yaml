title: Mean of each row
op: reduce_mean
sweep:
  T: [f32, f16, bf16]
  cols: {min: 2, max: 70000}
inputs:
  data: {shape: [4, cols], dtype: T}
outputs:
  y: {}
attrs: {axes: [-1], keepdims: false}
kernels:
  - {name: eager, source: "variants.py:eager_mean"}
  - {name: compiled, source: "variants.py:compiled_mean"}
  - {name: jax, source: "variants.py:jax_mean"}
