title: Cross-entropy of each row
op: numpy_ops.py:cross_entropy
sweep:
  T: [f32, f16, bf16]
  cols: {min: 2, max: 70000}
inputs:
  logits: {shape: [4, cols], dtype: T}
  labels: {shape: [4], dtype: i64, values: {min: 0, max: cols - 1}}
outputs:
  y: {}
kernels:
  - {name: eager, source: "variants.py:eager_cross_entropy"}
  - {name: compiled, source: "variants.py:compiled_cross_entropy"}
  - {name: jax, source: "variants.py:jax_cross_entropy"}
