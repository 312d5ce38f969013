op: reduce_mean
sweep:
  rows: {min: 1, max: 3}
  cols: {min: 48, max: 66000}
let:
  chunks: ceil(cols / 4096)
attrs: {axes: [-1]}
inputs:
  data: {shape: [rows, cols], dtype: bf16}
outputs:
  y: {}
kernels:
  - &chunks
    name: chunks
    source: mean.cl
    defines: {BF16: true}
    scratch:
      sums: {shape: [rows, chunks], dtype: f32}
      counts: {shape: [rows, chunks], dtype: f32}
    group_size: [1]
    passes:
      - {entry: add_chunk, groups: [chunks, rows]}
      - {entry: divide, groups: [rows]}
  - <<: *chunks
    name: middle-term-lost
    defines: {BF16: true, MIDDLE_TERM_LOST: true}
    expect: fail
    note: "threshold: term 32,768 is left out"
  - <<: *chunks
    name: mean-of-means
    defines: {BF16: true, MEAN_OF_MEANS: true}
    expect: fail
    note: "formula: a short last chunk weighs as much as a full one"
  - <<: *chunks
    name: count-less-one
    defines: {BF16: true, COUNT_LESS_ONE: true}
    expect: fail
    note: "formula: the divisor is n - 1"
  - <<: *chunks
    name: padded-count
    defines: {BF16: true, PADDED_COUNT: true}
    expect: fail
    note: "formula: the divisor is the length rounded up to 8"
  - <<: *chunks
    name: half-counter
    defines: {BF16: true, HALF_COUNTER: true}
    expect: fail
    note: "precision: the count is kept in bf16, and stops at 256"
  - <<: *chunks
    name: half-sums
    defines: {BF16: true, HALF_SUMS: true}
    expect: fail
    note: "precision: each chunk is summed in bf16"
