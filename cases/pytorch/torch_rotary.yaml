title: Rotary embedding, as in Hugging Face's Llama
op: rotary_embedding
sweep:
  T: [f32, f16, bf16]
  S: {min: 2, max: 520}
inputs:
  x: {shape: [1, 2, S, 128], dtype: T}
  cos_cache: {shape: [1, S, 64], dtype: T}
  sin_cache: {shape: [1, S, 64], dtype: T}
outputs:
  y: {}
kernels:
  - {name: eager, source: "variants.py:eager_rotary"}
  - {name: compiled, source: "variants.py:compiled_rotary"}
  - {name: jax, source: "variants.py:jax_rotary"}
