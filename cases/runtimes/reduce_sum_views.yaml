title: Strided views, which only ggml takes
op: reduce_sum
sweep:
  batch: {min: 1, max: 3}
  rows: {min: 1, max: 600}
  cols: {min: 1, max: 1100}
  whole: [false, true]
let:
  axes: "null if whole else [-1]"
inputs:
  data: {shape: [batch, rows, cols], layout: rows, values: normal}
outputs:
  y: {}
runtimes: [ggml]
