op: where
sweep:
  T: [f32, f16]
  batch: {min: 1, max: 5}
  rows: {min: 1, max: 70}
  cols: {min: 1, max: 70000}
  broadcast: [same, row, column, middle, scalar]
  narrow: [mask, value]
let:
  full: "[batch, rows, cols]"
  other: "{'same': [batch, rows, cols], 'row': [cols], 'column': [rows, 1], 'middle': [batch, 1, cols], 'scalar': [1]}[broadcast]"
inputs:
  condition: {shape: "other if narrow == 'mask' else full", dtype: bool}
  x: {shape: [batch, rows, cols], dtype: T}
  y: {shape: "other if narrow == 'value' else full", dtype: T}
outputs:
  z: {}
runtimes: [onnxruntime, ggml, openvino]
