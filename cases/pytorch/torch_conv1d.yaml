title: 1D convolution
op: conv
# Inductor compiles again for each shape of the weights, so only the width varies.
sweep:
  T: [f32, f16, bf16]
  W: {min: 3, max: 130}
points: [{T: bf16, W: 130}]
inputs:
  x: {shape: [2, 512, W], dtype: T}
  w: {shape: [16, 512, 3], dtype: T}
  b: {shape: [16], dtype: T}
outputs:
  y: {}
attrs: {strides: [2], pads: [1, 1]}
kernels:
  - {name: eager, source: "variants.py:eager_conv1d"}
  - {name: compiled, source: "variants.py:compiled_conv1d"}
  # XLA tunes its kernels for each shape, so it gets only a few.
  - {name: jax, source: "variants.py:jax_conv1d", where: "W in [7, 33, 130]"}
