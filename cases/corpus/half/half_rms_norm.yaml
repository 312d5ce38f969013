op: rms_norm
sweep:
  rows: {min: 1, max: 3}
  cols: {min: 256, max: 16384, multiple_of: 8}
inputs:
  x: {shape: [rows, cols], dtype: bf16}
  scale: {shape: [cols], dtype: bf16}
outputs:
  y: {}
kernels:
  - &llama
    name: llama
    source: rms_norm.cl
    defines: {BF16: true}
    groups: [rows]
    group_size: [64]
  - <<: *llama
    name: first-8192-only
    defines: {BF16: true, FIRST_8192_ONLY: true}
    expect: fail
    note: "threshold: the mean square is of the first 8,192 columns"
  - <<: *llama
    name: last-vector-lost
    defines: {BF16: true, LAST_VECTOR_LOST: true}
    expect: fail
    note: "tail: past 4,096 columns, the last 8 squares are left out"
  - <<: *llama
    name: padded-count
    defines: {BF16: true, PADDED_COUNT: true}
    expect: fail
    note: "formula: the divisor is the length rounded up to 64"
  - <<: *llama
    name: eps-outside
    defines: {BF16: true, EPS_OUTSIDE: true}
    expect: fail
    note: "formula: eps is added outside the root"
  - <<: *llama
    name: rsqrt-not-refined
    defines: {BF16: true, RSQRT_NOT_REFINED: true}
    expect: fail
    note: "formula: the reciprocal root lacks its Newton step, and is up to 3.4% off"
  - <<: *llama
    name: half-sums
    defines: {BF16: true, HALF_SUMS: true}
    expect: fail
    note: "precision: each lane sums its squares in bf16"
