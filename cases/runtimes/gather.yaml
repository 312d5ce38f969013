op: gather
sweep:
  T: [f32, f16, i32, bool]
  rows: {min: 1, max: 300}
  cols: {min: 1, max: 5000}
  picked: {min: 1, max: 300}
  axis: [0, 1]
  negative: [false, true]
  I: [i64, i32]
let:
  extent: cols if axis else rows
inputs:
  data: {shape: [rows, cols], dtype: T}
  indices: {shape: [picked], dtype: I, values: {min: -extent * negative, max: extent - 1}}
outputs:
  y: {dtype: T}
runtimes: [onnxruntime, ggml, openvino]
