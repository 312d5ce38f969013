title: Attention with an additive mask
op: attention
sweep:
  T: [f32, f16, bf16]
  L: {min: 2, max: 8192}
points: [{T: bf16, L: 8192}]
# Every query sees some key. Where one sees none, PyTorch gives zeros and JAX gives NaN.
inputs:
  q: {shape: [1, 2, 5, 64], dtype: T}
  k: {shape: [1, 2, L, 64], dtype: T}
  v: {shape: [1, 2, L, 64], dtype: T}
  attn_mask: {shape: [1, 1, 5, L], dtype: T, values: [normal, masked, masked-lowest]}
outputs:
  y: {}
kernels:
  - {name: eager, source: "variants.py:eager_masked_attention"}
  - {name: compiled, source: "variants.py:compiled_masked_attention"}
  # XLA tunes its kernels for each shape, so it gets only a few.
  - {name: jax, source: "variants.py:jax_masked_attention", where: "L in [33, 8192]"}
