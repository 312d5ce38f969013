title: Max pool
op: max_pool
sweep:
  T: [f32, f16, bf16]
  W: {min: 4, max: 520}
inputs:
  x: {shape: [2, 3, 9, W], dtype: T}
outputs:
  y: {}
attrs: {kernel_shape: [3, 3], strides: [2, 2], pads: [1, 1, 1, 1]}
kernels:
  - {name: eager, source: "variants.py:eager_max_pool"}
  - {name: compiled, source: "variants.py:compiled_max_pool"}
  - {name: jax, source: "variants.py:jax_max_pool"}
