op: softmax
sweep:
  rows: {min: 1, max: 40}
  cols: {min: 1, max: 5000}
inputs:
  x: {shape: [rows, cols], layout: rows}
outputs:
  y: {layout: rows}
kernels:
  - &tree
    name: tree
    source: softmax.cl
    args: &views {x_start: x.offset, x_pitch: x.stride(0), y_start: y.offset, y_pitch: y.stride(0)}
    groups: [rows]
    group_size: [64]
  - <<: *tree
    name: exp2
    defines: {LOG2E: M_LOG2E_F}
  - <<: *tree
    name: no-max
    defines: {NO_MAX: true}
    expect: fail
    note: "overflow: the maximum is not subtracted"
  - <<: *tree
    name: top-from-zero
    defines: {FIRST_TOP: 0.0f}
    expect: fail
    note: "sentinel: the maximum starts at 0"
  - <<: *tree
    name: top-from-half-range
    defines: {FIRST_TOP: -65504.0f}
    expect: fail
    note: "sentinel: the maximum starts at the lowest f16"
  - <<: *tree
    name: lone-tail-lost
    defines: {LONE_TAIL_LOST: true}
    expect: fail
    note: "tail: a last tile of one element is left out of the sum"
  - <<: *tree
    name: scaled-row
    defines: {SCALED_ROW: true}
    expect: fail
    note: "indexing: one row is 0.01% too small"
  - <<: *tree
    name: half-total
    defines: {HALF_TOTAL: true}
    expect: fail
    note: "precision: the sum is rounded to f16"
  - <<: *tree
    name: padded-total
    defines: {PADDED_TOTAL: true}
    expect: fail
    note: "precision: 1e-5 is added to the sum"
  - <<: *tree
    name: crude-log2e
    defines: {LOG2E: 1.4427f}
    expect: fail
    note: "precision: log2(e) has five digits"
  - <<: *tree
    name: cubic-exp
    defines: {CUBIC_EXP: true}
    expect: fail
    note: "precision: exp is a cubic, good to 1e-4"
  - <<: *tree
    name: scratch-reused
    defines: {SCRATCH_REUSED: true}
    expect: fail
    note: "race: no barrier between two reductions that share memory"
  - <<: *tree
    name: lockstep
    defines: {LOCKSTEP: true}
    expect: fail
    note: "lanes: the last steps of a reduction count on 32 lanes in lockstep"
  - &online
    name: online
    source: online_softmax.wgsl
    args: {p: *views}
    threads: [rows]
  - <<: *online
    name: dense-rows
    defines: {DENSE_ROWS: true}
    expect: fail
    note: "view: the row length stands in for the pitch"
  - <<: *online
    name: first-is-top
    defines: {FIRST_IS_TOP: true}
    expect: fail
    note: "sentinel: a masked first element gives -inf minus -inf"
  - <<: *online
    name: lazy-rescale
    defines: {LAZY_RESCALE: true}
    expect: fail
    note: "precision: the sum is not rescaled for a small rise of the maximum"
