op: reduce_max
sweep:
  rows: {min: 1, max: 9}
  cols: {min: 1, max: 1000}
attrs: {axes: [-1]}
inputs:
  data: {shape: [rows, cols]}
outputs:
  y: {}
kernels:
  - &tree
    name: tree
    source: row_max.cl
    groups: [rows]
    group_size: [64]
  - <<: *tree
    name: top-from-tiny
    defines: {FIRST_TOP: FLT_MIN}
    expect: fail
    note: "sentinel: the maximum starts at FLT_MIN, which is above 0"
  - <<: *tree
    name: top-from-1e30
    defines: {FIRST_TOP: -1e30f}
    expect: fail
    note: "sentinel: the maximum starts at -1e30"
  - <<: *tree
    name: reads-past
    defines: {READS_PAST: true}
    expect: fail
    note: "overrun: the last row reads one element too many, through max"
