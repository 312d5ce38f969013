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
    expect: fail
    note: "indexing: the coordinate is rounded in f32, so some ties go the wrong way"
