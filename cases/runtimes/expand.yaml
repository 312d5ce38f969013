op: expand
sweep:
  T: [f32, f16, bool]
  batch: {min: 1, max: 9}
  rows: {min: 1, max: 300}
  cols: {min: 1, max: 5000}
  broadcast: [same, row, column, middle, scalar]
let:
  shape: "[batch, rows, cols]"
inputs:
  x: {shape: "{'same': [batch, rows, cols], 'row': [cols], 'column': [rows, 1], 'middle': [batch, 1, cols], 'scalar': [1]}[broadcast]", dtype: T}
outputs:
  y: {dtype: T}
runtimes: [onnxruntime, ggml, openvino]
