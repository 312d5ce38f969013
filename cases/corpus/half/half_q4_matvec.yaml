op: mul_mat
sweep:
  N: {min: 1, max: 8}
  K: {min: 256, max: 16384, multiple_of: 32}
inputs:
  weights: {shape: [N, K], dtype: q4_0}
  x: {shape: [1, K], dtype: f16}
outputs:
  y: {dtype: f16}
kernels:
  - &expanded
    name: expanded
    source: q4_matvec.cl
    groups: [N]
    group_size: [1]
  - <<: *expanded
    name: unrolled-when-long
    defines: {UNROLLED_WHEN_LONG: true}
    expect: fail
    note: "tail: past 64 blocks, they are taken four at a time and the rest are left out"
  - <<: *expanded
    name: stale-scale
    defines: {STALE_SCALE: true}
    expect: fail
    note: "quantisation: every 128th block takes the scale before it"
  - <<: *expanded
    name: lowest-code-clamped
    defines: {LOWEST_CODE_CLAMPED: true}
    expect: fail
    note: "quantisation: the code for -8 is read as -7"
  - <<: *expanded
    name: half-unscaled-sums
    defines: {HALF_UNSCALED_SUMS: true}
    expect: fail
    note: "overflow: a block's sum is narrowed to f16 before it is scaled"
  - <<: *expanded
    name: half-total
    defines: {HALF_TOTAL: true}
    expect: fail
    note: "precision: the blocks are added up in f16"
