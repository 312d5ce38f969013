title: Grouped-query attention, decoding one token
op: attention
sweep:
  T: [f32, f16, bf16]
  L: {min: 2, max: 8192}
points: [{T: bf16, L: 8192}]
inputs:
  q: {shape: [1, 8, 1, 64], dtype: T}
  k: {shape: [1, 2, L, 64], dtype: T}
  v: {shape: [1, 2, L, 64], dtype: T}
outputs:
  y: {}
kernels:
  - {name: eager, source: "variants.py:eager_grouped_attention"}
  - {name: compiled, source: "variants.py:compiled_grouped_attention"}
  # XLA tunes its kernels for each shape, so it gets only a few.
  - {name: jax, source: "variants.py:jax_grouped_attention", where: "L in [33, 8192]"}
