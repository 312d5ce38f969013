title: Aligned views, as ggml's Vulkan backend aborts on others
op: cumsum
sweep:
  batch: {min: 1, max: 3}
  rows: {min: 1, max: 40}
  cols: {min: 1, max: 9000}
points:
  - {batch: 1, rows: 2, cols: 4100}   # few long rows take two passes on a GPU
inputs:
  x: {shape: [batch, rows, cols], layout: {kind: rows, align: 4}, values: normal}
outputs:
  y: {}
runtimes: [ggml]
