op: matmul
sweep:
  M: {min: 1, max: 4}
  N: {min: 1, max: 8}
  K: {min: 256, max: 16384}
let:
  parts: ceil(K / 1024)
inputs:
  a: {shape: [M, K], dtype: bf16}
  b: {shape: [K, N], dtype: bf16}
outputs:
  c: {}
kernels:
  - &split-k
    name: split-k
    source: split_matmul.cl
    defines: {BF16: true}
    scratch:
      partial: {shape: [M, N, parts], dtype: f32}
    group_size: [1]
    passes:
      - {entry: multiply, groups: [parts, N, M]}
      - {entry: combine, groups: [M * N]}
  - <<: *split-k
    name: share-rounded-down
    defines: {BF16: true, SHARE_ROUNDED_DOWN: true}
    expect: fail
    note: "tail: the remainder of K over the parts is left out"
  - <<: *split-k
    name: starts-aligned-down
    defines: {BF16: true, STARTS_ALIGNED_DOWN: true}
    expect: fail
    note: "indexing: each part starts at a multiple of 8, inside the part before"
  - <<: *split-k
    name: parts-in-pairs
    defines: {BF16: true, PARTS_IN_PAIRS: true}
    expect: fail
    note: "tail: parts are added in pairs, and an odd one is dropped"
  - <<: *split-k
    name: half-workspace
    defines: {BF16: true, HALF_WORKSPACE: true}
    expect: fail
    note: "precision: the parts' sums are stored in bf16"
  - <<: *split-k
    name: truncating-stores
    defines: {BF16: true, TRUNCATING_STORES: true}
    expect: fail
    note: "precision: each part is added to the output by a store that truncates"
