title: RMS norm as in Hugging Face's Llama, which rounds before it scales
op: rms_norm
sweep:
  T: [f32, f16, bf16]
  cols: {min: 2, max: 70000}
inputs:
  x: {shape: [4, cols], dtype: T}
  scale: {shape: [cols], dtype: T}
outputs:
  y: {}
attrs: {eps: 1.0e-6}
kernels:
  - {name: eager, source: "variants.py:eager_llama_rms_norm"}
  - {name: compiled, source: "variants.py:compiled_llama_rms_norm"}
  - {name: jax, source: "variants.py:jax_llama_rms_norm"}
