op: max
sweep:
  T: [f32, f16, i32]
  batch: [2]
  rows: [3]
  cols: [36]
  broadcast: [same, column, scalar]
  swapped: [false, true]
let:
  full: "[batch, rows, cols]"
  other: "{'same': [batch, rows, cols], 'row': [cols], 'column': [rows, 1], 'middle': [batch, 1, cols], 'scalar': [1]}[broadcast]"
where:
  - not swapped or broadcast != 'same'
inputs:
  a: {shape: "other if swapped else full", dtype: T}
  b: {shape: "full if swapped else other", dtype: T}
outputs:
  y: {dtype: T}
runtimes: [onnxruntime, openvino]
