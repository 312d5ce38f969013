op: layer_norm
sweep:
  rows: {min: 1, max: 9}
  cols: {min: 1, max: 4096}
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
    name: fast-math
    options: [-cl-fast-relaxed-math]
  - <<: *two-pass
    name: one-pass
    defines: {ONE_PASS: true}
    expect: fail
    note: "cancellation: the variance is the mean square minus the squared mean"
  - <<: *two-pass
    name: eps-outside
    defines: {EPS_OUTSIDE: true}
    expect: fail
    note: "attribute: eps is added after the root"
  - <<: *two-pass
    name: eps-fixed
    defines: {EPS_FIXED: true}
    expect: fail
    note: "attribute: eps is always 1e-5"
  - &welford
    name: welford
    source: welford.wgsl
    threads: [rows]
  - <<: *welford
    name: newton-rsqrt
    defines: {NEWTON_RSQRT: true}
    expect: fail
    note: "precision: rsqrt is two Newton steps from a guess, good to 5e-6"
