title: Strided views, which only ggml takes
op: gelu
sweep:
  rows: [1, 3]
  cols: [33]
inputs:
  x: {shape: [2, rows, cols], layout: rows, values: normal}
outputs:
  y: {}
runtimes: [ggml]
