op: pow
sweep:
  T: [f32, f16]
  batch: {min: 1, max: 5}
  rows: {min: 1, max: 70}
  cols: {min: 1, max: 70000}
  broadcast: [same, row, column, middle, scalar]
  swapped: [false, true]
let:
  full: "[batch, rows, cols]"
  other: "{'same': [batch, rows, cols], 'row': [cols], 'column': [rows, 1], 'middle': [batch, 1, cols], 'scalar': [1]}[broadcast]"
where:
  - not swapped or broadcast != 'same'
inputs:
  x: {shape: "other if swapped else full", dtype: T}
  y: {shape: "full if swapped else other", dtype: T}
outputs:
  z: {}
runtimes: [onnxruntime, openvino]
