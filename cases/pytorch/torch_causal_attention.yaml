title: Causal self-attention
op: attention
sweep:
  T: [f32, f16, bf16]
  L: {min: 2, max: 384}
points: [{T: bf16, L: 384}]
inputs:
  q: {shape: [1, 2, L, 64], dtype: T}
  k: {shape: [1, 2, L, 64], dtype: T}
  v: {shape: [1, 2, L, 64], dtype: T}
outputs:
  y: {}
attrs: {is_causal: true}
kernels:
  - {name: eager, source: "variants.py:eager_causal_attention"}
  - {name: compiled, source: "variants.py:compiled_causal_attention"}
  # XLA tunes its kernels for each shape, so it gets only a few.
  - {name: jax, source: "variants.py:jax_causal_attention", where: "L in [33, 384]"}
