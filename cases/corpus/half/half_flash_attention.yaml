op: attention
sweep:
  S: {min: 1, max: 3}
  T: {min: 1, max: 8192}
let:
  H: 1
  KV: 1
  D: 128
inputs:
  q: {shape: [1, H, S, D], dtype: bf16}
  k: {shape: [1, KV, T, D], dtype: bf16}
  v: {shape: [1, KV, T, D], dtype: bf16}
outputs:
  y: {}
kernels:
  - &flash
    name: flash
    source: flash.cl
    defines: {BF16: true}
    groups: [S, H]
    group_size: [1]
  - <<: *flash
    name: padding-counted
    defines: {BF16: true, PADDING_COUNTED: true}
    expect: fail
    note: "mask: the last tile's padding counts as keys with a score of 0"
  - <<: *flash
    name: whole-tiles-when-long
    defines: {BF16: true, WHOLE_TILES_WHEN_LONG: true}
    expect: fail
    note: "tail: past 2,048 keys, the ragged last tile is left out"
  - <<: *flash
    name: values-wrap
    defines: {BF16: true, VALUES_WRAP: true}
    expect: fail
    note: "indexing: the row of V wraps at 4,096 keys"
  - <<: *flash
    name: total-not-rescaled
    defines: {BF16: true, TOTAL_NOT_RESCALED: true}
    expect: fail
    note: "formula: the total is not rescaled when the maximum rises"
  - <<: *flash
    name: small-rises-ignored
    defines: {BF16: true, SMALL_RISES_IGNORED: true}
    expect: fail
    note: "formula: a rise under 0.125 moves the maximum but rescales nothing"
  - <<: *flash
    name: half-maximum
    defines: {BF16: true, HALF_MAXIMUM: true}
    expect: fail
    note: "formula: the maximum is kept in bf16, but the weights were taken against the exact one"
  - <<: *flash
    name: half-output-sums
    defines: {BF16: true, HALF_OUTPUT_SUMS: true}
    expect: fail
    note: "precision: the weighted sums are kept in bf16 between tiles"
