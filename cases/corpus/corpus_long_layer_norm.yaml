title: Only long rows, where budgets are widest
op: layer_norm
sweep:
  rows: {min: 1, max: 9}
  cols: {min: 768, max: 4096}
attrs: {eps: 1.0e-6}
inputs:
  x: {shape: [rows, cols]}
  scale: {shape: [cols]}
  bias: {shape: [cols]}
outputs:
  y: {}
kernels:
  - &two-pass
    name: two-pass
    source: layer_norm.cl
    groups: [rows]
    group_size: [64]
  - <<: *two-pass
    name: one-pass
    defines: {ONE_PASS: true}
    expect: fail
    note: "cancellation: a one-pass variance, on 768 columns or more"
  - <<: *two-pass
    name: unbiased
    defines: {UNBIASED: true}
    expect: fail
    note: "formula: the variance is divided by n - 1"
  - <<: *two-pass
    name: half-mean
    defines: {HALF_MEAN: true}
    expect: fail
    note: "precision: the mean is rounded to f16"
  - &welford
    name: welford
    source: welford.wgsl
    threads: [rows]
  - <<: *welford
    name: stale-mean
    defines: {STALE_MEAN: true}
    expect: fail
    note: "formula: Welford's update uses the old mean twice"
