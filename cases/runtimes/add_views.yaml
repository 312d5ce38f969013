title: Strided views, which only ggml takes
op: add
sweep:
  batch: {min: 1, max: 3}
  rows: {min: 1, max: 40}
  cols: {min: 1, max: 1100}
inputs:
  a: {shape: [batch, rows, cols], layout: rows, values: normal}
  b: {shape: [batch, rows, cols], layout: rows, values: normal}
outputs:
  y: {}
runtimes: [ggml]
