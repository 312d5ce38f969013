title: Strided views, which only ggml takes
op: square
sweep:
  batch: {min: 1, max: 3}
  rows: {min: 1, max: 40}
  cols: {min: 1, max: 1100}
inputs:
  x: {shape: [batch, rows, cols], layout: rows, values: normal}
outputs:
  y: {}
runtimes: [ggml]
