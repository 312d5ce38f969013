op: prelu
sweep:
  T: [f32, f16]
  batch: {min: 1, max: 5}
  rows: {min: 1, max: 70}
  cols: {min: 1, max: 70000}
  broadcast: [same, row, column, middle, scalar]
let:
  other: "{'same': [batch, rows, cols], 'row': [cols], 'column': [rows, 1], 'middle': [batch, 1, cols], 'scalar': [1]}[broadcast]"
inputs:
  x: {shape: [batch, rows, cols], dtype: T}
  slope: {shape: "other", dtype: T}
outputs:
  y: {}
runtimes: [onnxruntime, ggml, openvino]
