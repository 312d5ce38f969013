op: scatter_elements
sweep:
  T: [f32, f16]
  rows: {min: 1, max: 300}
  cols: {min: 1, max: 5000}
  picked: {min: 1, max: 300}
  axis: [0, 1]
  reduction: [none, add, max, min]
let:
  count: min(picked, cols if axis else rows) if reduction == 'none' else picked
  places: "[rows, count] if axis else [count, cols]"
inputs:
  data: {shape: [rows, cols], dtype: T}
  indices: {shape: "places", dtype: i64}
  updates: {shape: "places", dtype: T}
outputs:
  y: {}
runtimes:
  - {name: onnxruntime, precision: {intermediates: T}}
  - openvino
