title: RMS norm
op: rms_norm
sweep:
  T: [f32, f16, bf16]
  cols: {min: 2, max: 70000}
inputs:
  x: {shape: [4, cols], dtype: T}
  scale: {shape: [cols], dtype: T}
outputs:
  y: {}
kernels:
  - {name: eager, source: "variants.py:eager_rms_norm"}
  - {name: compiled, source: "variants.py:compiled_rms_norm"}
  - {name: jax, source: "variants.py:jax_rms_norm"}
