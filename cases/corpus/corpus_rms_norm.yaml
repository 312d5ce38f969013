op: rms_norm
sweep:
  rows: {min: 1, max: 9}
  cols: {min: 1, max: 5000}
inputs:
  x: {shape: [rows, cols], dtype: f16}
  scale: {shape: [cols], dtype: f16}
outputs:
  y: {}
kernels:
  - &teams
    name: teams
    source: rms_norm.wgsl
    groups: [rows]
  - <<: *teams
    name: half-square
    defines: {HALF_SQUARE: true}
    expect: fail
    note: "overflow: each square is taken in f16"
  - <<: *teams
    name: half-partials
    defines: {HALF_PARTIALS: true}
    expect: fail
    note: "overflow: partial sums of squares are kept in f16"
  - <<: *teams
    name: halving
    defines: {HALVING: true}
    expect: fail
    note: "lanes: the reduction loses a team unless their number is a power of two"
