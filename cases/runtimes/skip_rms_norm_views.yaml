title: An addition and a norm on views. ggml's Vulkan backend fuses them for a single row
op: skip_rms_norm
sweep:
  rows: [1, 3]
  cols: {min: 1, max: 5000}
  summed: [false, true]
inputs:
  x: {shape: [rows, cols], layout: rows, values: normal}
  skip: {shape: [rows, cols], layout: rows, values: normal}
  gamma: {shape: [cols], layout: rows, values: normal}
outputs:
  y: {}
  total: {where: summed}
attrs: {eps: 1.0e-5}
runtimes: [ggml]
