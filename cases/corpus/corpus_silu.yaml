op: silu
sweep:
  rows: {min: 1, max: 70000}
  cols: {min: 1, max: 40}
let:
  layers: ceil(rows / 65535)
inputs:
  x: {shape: [rows, cols]}
outputs:
  y: {}
kernels:
  - &folded
    name: folded
    source: silu.wgsl
    groups: [ceil(rows / layers), layers]
  - <<: *folded
    name: by-tanh
    defines: {BY_TANH: true}
  - <<: *folded
    name: grid-not-folded
    defines: {GRID_NOT_FOLDED: true}
    expect: fail
    note: "dispatch: the second axis of a folded grid is ignored"
  - <<: *folded
    name: surplus-groups
    defines: {SURPLUS_GROUPS: true}
    expect: fail
    note: "dispatch: a folded grid's spare group is not sent home"
  - <<: *folded
    name: half-gate
    defines: {HALF_GATE: true}
    expect: fail
    note: "precision: the sigmoid is rounded to f16"
  - <<: *folded
    name: cut-off
    defines: {CUT_OFF: true}
    expect: fail
    note: "precision: inputs under -10 give 0"
