title: 2D convolution
op: conv
# Inductor compiles again for each shape of the weights, so only the width varies.
sweep:
  T: [f32, f16, bf16]
  W: {min: 2, max: 72}
points: [{T: bf16, W: 72}]
inputs:
  x: {shape: [2, 256, 4, W], dtype: T}
  w: {shape: [16, 256, 3, 3], dtype: T}
  b: {shape: [16], dtype: T}
outputs:
  y: {}
attrs: {pads: [1, 1, 1, 1]}
kernels:
  - {name: eager, source: "variants.py:eager_conv2d"}
  - {name: compiled, source: "variants.py:compiled_conv2d"}
  # XLA tunes its kernels for each shape, so it gets only a few.
  - {name: jax, source: "variants.py:jax_conv2d", where: "W in [7, 33, 72]"}
