title: Depthwise 7 x 7 convolution
op: conv
# Inductor compiles again for each shape of the weights, so only the width varies.
sweep:
  T: [f32, f16, bf16]
  W: {min: 2, max: 224}
points: [{T: bf16, W: 224}]
inputs:
  x: {shape: [2, 8, 9, W], dtype: T}
  w: {shape: [8, 1, 7, 7], dtype: T}
  b: {shape: [8], dtype: T}
outputs:
  y: {}
attrs: {pads: [3, 3, 3, 3], group: 8}
kernels:
  - {name: eager, source: "variants.py:eager_depthwise_conv"}
  - {name: compiled, source: "variants.py:compiled_depthwise_conv"}
  # XLA tunes its kernels for each shape, so it gets only a few.
  - {name: jax, source: "variants.py:jax_depthwise_conv", where: "W in [7, 33, 224]"}
