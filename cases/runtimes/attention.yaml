op: attention
sweep:
  T: [f32, f16]
  batch: {min: 1, max: 3}
  kv_heads: {min: 1, max: 3}
  shared: {min: 1, max: 4}
  queries: {min: 1, max: 140}
  keys: {min: 1, max: 2100}
  size: [64]                    # ggml compiles a shader for each, which takes seconds on lavapipe
  cached: {min: 1, max: 300}
  cache: [false, true]
  masking: [unmasked, causal, added, boolean]
let:
  is_causal: masking == 'causal'
  mask_type: bool if masking == 'boolean' else T
where:
  - shared == 1 or not cache    # attention_causal.yaml has both
inputs:
  q: {shape: [batch, kv_heads * shared, queries, size], dtype: T}
  k: {shape: [batch, kv_heads, keys, size], dtype: T}
  v: {shape: [batch, kv_heads, keys, size], dtype: T}
  attn_mask: {shape: "[queries, keys + (cached if cache else 0)]", dtype: mask_type, where: "masking in ['added', 'boolean']"}
  past_key: {shape: [batch, kv_heads, cached, size], dtype: T, where: cache}
  past_value: {shape: [batch, kv_heads, cached, size], dtype: T, where: cache}
outputs:
  y: {}
  present_key: {where: cache}
  present_value: {where: cache}
runtimes:
  - {name: onnxruntime, precision: {intermediates: T}}
  - ggml
  - {name: openvino, precision: {intermediates: T}}
