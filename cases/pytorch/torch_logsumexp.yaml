title: Log of the sum of exponentials
op: reduce_log_sum_exp
sweep:
  T: [f32, f16, bf16]
  cols: {min: 2, max: 70000}
inputs:
  data: {shape: [4, cols], dtype: T}
outputs:
  y: {}
attrs: {axes: [-1], keepdims: false}
kernels:
  - {name: eager, source: "variants.py:eager_logsumexp"}
  - {name: compiled, source: "variants.py:compiled_logsumexp"}
  - {name: jax, source: "variants.py:jax_logsumexp"}
