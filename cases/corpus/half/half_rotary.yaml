op: rotary_embedding
sweep:
  heads: {min: 1, max: 2}
  tokens: {min: 1, max: 16}
  size: {min: 64, max: 128, multiple_of: 64}
  context: {min: 128, max: 8192, multiple_of: 128}
inputs:
  x: {shape: [1, heads, tokens, size], dtype: bf16}
  cos_cache: {shape: [context, size // 2], dtype: bf16}
  sin_cache: {shape: [context, size // 2], dtype: bf16}
  position_ids: {shape: [1, tokens], dtype: i32}
outputs:
  y: {}
kernels:
  - &tables
    name: tables
    source: rotary.cl
    defines: {BF16: true}
    threads: [size // 2, tokens, heads]
    group_size: [32]
  - <<: *tables
    name: half-positions
    defines: {BF16: true, HALF_POSITIONS: true}
    expect: fail
    note: "indexing: positions pass through bf16, so past 256 they name the wrong row"
  - <<: *tables
    name: old-context
    defines: {BF16: true, OLD_CONTEXT: true}
    expect: fail
    note: "threshold: positions are clamped to a context of 4,096"
  - <<: *tables
    name: magnitude-scaled
    defines: {BF16: true, MAGNITUDE_SCALED: true}
    expect: fail
    note: "formula: a long-context factor of 1.02 is applied to tables that need none"
