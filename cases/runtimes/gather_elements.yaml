op: gather_elements
sweep:
  T: [f32, f16]
  rows: {min: 1, max: 300}
  cols: {min: 1, max: 5000}
  picked: {min: 1, max: 300}
  axis: [0, 1]
  negative: [false, true]
let:
  extent: cols if axis else rows
inputs:
  data: {shape: [rows, cols], dtype: T}
  indices: {shape: "[rows, picked] if axis else [picked, cols]", dtype: i64, values: {min: -extent * negative, max: extent - 1}}
outputs:
  y: {dtype: T}
runtimes: [onnxruntime, openvino]
