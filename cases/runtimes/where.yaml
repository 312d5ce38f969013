op: where
sweep:
  T: [f32, f16]
  batch: [2]
  rows: [3]
  cols: [36]
  broadcast: [same, column, scalar]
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
runtimes: [onnxruntime, openvino]
