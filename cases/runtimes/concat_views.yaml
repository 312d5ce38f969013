title: Strided views, which only ggml takes
op: concat
sweep:
  batch: {min: 1, max: 3}
  rows: {min: 1, max: 40}
  cols: {min: 1, max: 1100}
  axis: [0, 1, 2]
inputs:
  a: {shape: [batch, rows, cols], layout: any, values: normal}
  b: {shape: [batch, rows, cols], layout: any, values: normal}
outputs:
  y: {}
runtimes: [ggml]
