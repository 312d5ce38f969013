title: Aligned views, as ggml's Vulkan backend aborts on others
op: swiglu
sweep:
  rows: {min: 1, max: 40}
  cols: {min: 1, max: 1100}
inputs:
  gate: {shape: [rows, cols], layout: {kind: rows, align: 4}, values: normal}
  up: {shape: [rows, cols], layout: {kind: rows, align: 4}, values: normal}
outputs:
  y: {}
runtimes: [ggml]
