title: Batch norm, in inference
op: batch_norm
sweep:
  T: [f32, f16, bf16]
  C: {min: 2, max: 2000}
inputs:
  x: {shape: [2, C, 3, 5], dtype: T}
  scale: {shape: [C], dtype: T}
  bias: {shape: [C], dtype: T}
  mean: {shape: [C], dtype: T}
  var: {shape: [C], dtype: T}
outputs:
  y: {}
kernels:
  - {name: eager, source: "variants.py:eager_batch_norm"}
  - {name: compiled, source: "variants.py:compiled_batch_norm"}
  - {name: jax, source: "variants.py:jax_batch_norm"}
