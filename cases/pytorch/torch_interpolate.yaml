title: Bilinear upsampling
op: resize
sweep:
  T: [f32, f16, bf16]
  W: {min: 2, max: 256}
points: [{T: bf16, W: 256}]
inputs:
  x: {shape: [2, 3, 9, W], dtype: T}
outputs:
  y: {}
attrs: {scales: [1, 1, 2, 2], mode: linear}
kernels:
  - {name: eager, source: "variants.py:eager_interpolate"}
  - {name: compiled, source: "variants.py:compiled_interpolate"}
  # XLA tunes its kernels for each shape, so it gets only a few.
  - {name: jax, source: "variants.py:jax_interpolate", where: "W in [7, 33, 256]"}
