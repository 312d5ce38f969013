title: Causal self-attention with a cache, as decoders run it
op: attention
sweep:
  T: [f32, f16]
  batch: {min: 1, max: 2}
  kv_num_heads: {min: 1, max: 3}
  shared: {min: 1, max: 4}
  tokens: {min: 1, max: 140}
  cached: {min: 0, max: 2100}
  size: [8, 64]
  biased: [false, true]
where:
  - batch == 1 or tokens == 1 or not cached   # as GroupQueryAttention requires
let:
  q_num_heads: kv_num_heads * shared
inputs:
  q: {shape: [batch, tokens, q_num_heads * size], dtype: T}
  k: {shape: [batch, tokens, kv_num_heads * size], dtype: T}
  v: {shape: [batch, tokens, kv_num_heads * size], dtype: T}
  attn_mask: {shape: [batch, 1, tokens, cached + tokens], dtype: T, where: biased}
  past_key: {shape: [batch, kv_num_heads, cached, size], dtype: T, where: cached}
  past_value: {shape: [batch, kv_num_heads, cached, size], dtype: T, where: cached}
outputs:
  y: {}
  present_key: {where: cached}
  present_value: {where: cached}
attrs: {is_causal: true}
precision: {intermediates: T}
runtimes: [onnxruntime, openvino]
