title: Strided views, which only ggml takes
op: layer_norm
sweep:
  batch: {min: 1, max: 3}
  rows: {min: 1, max: 40}
  cols: {min: 1, max: 1100}
inputs:
  x: {shape: [batch, rows, cols], layout: {kind: rows, align: 4}, values: normal}
outputs:
  y: {}
runtimes: [ggml]
