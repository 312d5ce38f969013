op: div
sweep:
  T: [f32, f16, i32]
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
  a: {shape: "other if swapped else full", dtype: T}
  b: {shape: "full if swapped else other", dtype: T}
outputs:
  y: {dtype: T}
runtimes:
  - {name: onnxruntime, precision: {intermediates: f16 if T == f16 else f32}}
  - ggml
  - openvino
