op: resize
sweep:
  width: {min: 1, max: 100}
  new_width: {min: 1, max: 100}
let:
  sizes: [new_width]
attrs: {nearest_mode: round_prefer_ceil}
inputs:
  x: {shape: [width]}
outputs:
  y: {}
kernels:
  - &whole-numbers
    name: whole-numbers
    source: resize.cl
    threads: [new_width]
  - <<: *whole-numbers
    name: float-index
    defines: {FLOAT_INDEX: true}
  - <<: *whole-numbers
    name: ties-down
    defines: {TIES_DOWN: true}
    expect: fail
    note: "indexing: a tie goes to the earlier element"
