op: layer_norm
sweep:
  rows: {min: 1, max: 3}
  cols: {min: 128, max: 8192, multiple_of: 8}
inputs:
  x: {shape: [rows, cols], dtype: f16}
  scale: {shape: [cols], dtype: f16}
  bias: {shape: [cols], dtype: f16}
outputs:
  y: {}
kernels:
  - &two-pass
    name: two-pass
    source: layer_norm.wgsl
    groups: [rows]
  - <<: *two-pass
    name: sample-variance
    defines: {SAMPLE_VARIANCE: true}
    expect: fail
    note: "formula: the variance is divided by n - 1"
  - <<: *two-pass
    name: eps-as-floor
    defines: {EPS_AS_FLOOR: true}
    expect: fail
    note: "formula: eps is a floor for the variance, not added to it"
  - <<: *two-pass
    name: padding-counted
    defines: {PADDING_COUNTED: true}
    expect: fail
    note: "tail: zeros that pad the row to 64 count in the variance"
  - <<: *two-pass
    name: second-chunk-starts-late
    defines: {SECOND_CHUNK_STARTS_LATE: true}
    expect: fail
    note: "threshold: column 4,096 is left out of the variance"
  - <<: *two-pass
    name: half-squares
    defines: {HALF_SQUARES: true}
    expect: fail
    note: "overflow: deviations are squared in f16"
  - <<: *two-pass
    name: half-sums
    defines: {HALF_SUMS: true}
    expect: fail
    note: "precision: each lane sums for the mean in f16"
