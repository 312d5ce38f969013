title: Average pool
op: average_pool
sweep:
  T: [f32, f16, bf16]
  W: {min: 4, max: 520}
inputs:
  x: {shape: [2, 3, 9, W], dtype: T}
outputs:
  y: {}
attrs: {kernel_shape: [3, 3], strides: [2, 2], pads: [1, 1, 1, 1], count_include_pad: true}
kernels:
  - {name: eager, source: "variants.py:eager_avg_pool"}
  - {name: compiled, source: "variants.py:compiled_avg_pool"}
  - {name: jax, source: "variants.py:jax_avg_pool"}
