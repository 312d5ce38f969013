title: Log softmax
op: log_softmax
sweep:
  T: [f32, f16, bf16]
  cols: {min: 2, max: 70000}
inputs:
  x: {shape: [4, cols], dtype: T}
outputs:
  y: {}
kernels:
  - {name: eager, source: "variants.py:eager_log_softmax"}
  - {name: compiled, source: "variants.py:compiled_log_softmax"}
  - {name: jax, source: "variants.py:jax_log_softmax"}
