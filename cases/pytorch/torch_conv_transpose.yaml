title: Transposed 2D convolution
op: conv_transpose
# Inductor compiles again for each shape of the weights, so only the width varies.
sweep:
  T: [f32, f16, bf16]
  W: {min: 2, max: 72}
points: [{T: bf16, W: 72}]
inputs:
  x: {shape: [2, 256, 3, W], dtype: T}
  w: {shape: [256, 8, 4, 4], dtype: T}
  b: {shape: [8], dtype: T}
outputs:
  y: {}
attrs: {strides: [2, 2], pads: [1, 1, 1, 1]}
kernels:
  - {name: eager, source: "variants.py:eager_conv_transpose"}
  - {name: compiled, source: "variants.py:compiled_conv_transpose"}
  # XLA tunes its kernels for each shape, so it gets only a few.
  - {name: jax, source: "variants.py:jax_conv_transpose", where: "W in [7, 33, 72]"}
