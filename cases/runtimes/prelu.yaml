op: prelu
sweep:
  T: [f32, f16]
  batch: [2]
  rows: [3]
  cols: [36]
  broadcast: [same, column, scalar]
let:
  other: "{'same': [batch, rows, cols], 'row': [cols], 'column': [rows, 1], 'middle': [batch, 1, cols], 'scalar': [1]}[broadcast]"
inputs:
  x: {shape: [batch, rows, cols], dtype: T}
  slope: {shape: "other", dtype: T}
outputs:
  y: {}
runtimes: [onnxruntime, openvino]
