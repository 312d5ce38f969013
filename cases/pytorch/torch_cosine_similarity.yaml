title: Cosine similarity of rows
op: numpy_ops.py:cosine_similarity
sweep:
  T: [f32, f16, bf16]
  cols: {min: 2, max: 16384}
inputs:
  a: {shape: [4, cols], dtype: T}
  b: {shape: [4, cols], dtype: T}
outputs:
  y: {}
kernels:
  - {name: eager, source: "variants.py:eager_cosine_similarity"}
  - {name: compiled, source: "variants.py:compiled_cosine_similarity"}
  - {name: jax, source: "variants.py:jax_cosine_similarity"}
