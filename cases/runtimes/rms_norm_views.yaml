title: Strided views, which only ggml takes
op: rms_norm
sweep:
  batch: {min: 1, max: 3}
  rows: {min: 1, max: 40}
  cols: {min: 1, max: 1100}
  scaled: [false, true]
inputs:
  x: {shape: [batch, rows, cols], layout: rows, values: normal}
  scale: {shape: [cols], layout: rows, values: normal, where: scaled}
outputs:
  y: {}
runtimes: [ggml]
