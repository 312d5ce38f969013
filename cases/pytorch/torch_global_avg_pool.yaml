title: Global average pool
op: global_average_pool
sweep:
  T: [f32, f16, bf16]
  W: {min: 2, max: 520}
inputs:
  x: {shape: [2, 3, 56, W], dtype: T}
outputs:
  y: {}
kernels:
  - {name: eager, source: "variants.py:eager_global_avg_pool"}
  - {name: compiled, source: "variants.py:compiled_global_avg_pool"}
  - {name: jax, source: "variants.py:jax_global_avg_pool"}
