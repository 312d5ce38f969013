title: Strided views, which only ggml takes
op: lp_norm
sweep:
  batch: {min: 1, max: 3}
  rows: {min: 1, max: 600}
  cols: {min: 1, max: 1100}
inputs:
  x: {shape: [batch, rows, cols], layout: rows, values: normal}
outputs:
  y: {}
attrs: {eps: 1.0e-12}
runtimes: [ggml]
