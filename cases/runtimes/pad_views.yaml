title: Strided views, which only ggml takes
op: pad
sweep:
  rows: {min: 1, max: 40}
  cols: {min: 1, max: 300}
  before: [0, 1, 7]
  mode: [constant, wrap]
let:
  pads: [0, 1, before, 1, 0, 2]
points:
  - {before: 7, mode: wrap, cols: 3}   # the border is wider than the row
inputs:
  data: {shape: [2, rows, cols], layout: any, values: normal}
outputs:
  y: {}
runtimes: [ggml]
