title: Self-attention whose scores are capped before they are masked
op: attention
sweep:
  T: [f32, f16]
  batch: {min: 1, max: 2}
  shared: {min: 1, max: 3}
  tokens: {min: 1, max: 140}
  masking: [causal, added, unmasked]
let:
  is_causal: masking == 'causal'
inputs:
  q: {shape: [batch, 2 * shared, tokens, 64], dtype: T}
  k: {shape: [batch, 2, tokens, 64], dtype: T}
  v: {shape: [batch, 2, tokens, 64], dtype: T}
  attn_mask: {shape: [tokens, tokens], dtype: T, where: masking == 'added'}
outputs:
  y: {}
attrs: {softcap: 30.0}
runtimes:
  - {name: onnxruntime, precision: {intermediates: T}}
  - ggml
  - {name: openvino, precision: {intermediates: T}}
