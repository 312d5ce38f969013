op: rotary_embedding
sweep:
  T: [f32, f16]
  batch: {min: 1, max: 3}
  tokens: {min: 1, max: 300}
  heads: {min: 1, max: 9}
  size: {min: 4, max: 264, multiple_of: 4}
  partial: [false, true]
  interleaved: [false, true]
  rank: [4, 3]
  indexed: [true, false]
let:
  rotary_embedding_dim: size // 2 if partial else 0
  num_heads: heads if rank == 3 else 0
  pairs: size // (4 if partial else 2)
  table: "[tokens + 7, pairs] if indexed else [batch, tokens, pairs]"
inputs:
  x: {shape: "[batch, heads, tokens, size] if rank == 4 else [batch, tokens, heads * size]", dtype: T}
  cos_cache: {shape: "table", dtype: T}
  sin_cache: {shape: "table", dtype: T}
  position_ids: {shape: [batch, tokens], dtype: i64, where: indexed}
outputs:
  y: {}
runtimes:
  - {name: onnxruntime, precision: {intermediates: T}}
  - openvino
