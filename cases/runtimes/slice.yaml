op: slice
sweep:
  T: [f32, f16, i32]
  batch: {min: 1, max: 9}
  rows: {min: 1, max: 300}
  cols: {min: 1, max: 5000}
  step: [1, 2, -1, -3]
let:
  axes: "[1, 2]"
  starts: "[rows // 3, cols // 4] if step > 0 else [rows // 3, -1]"
  ends: "[rows, cols + 9] if step > 0 else [rows, -cols - 1]"
  steps: "[1, step]"
inputs:
  data: {shape: [batch, rows, cols], dtype: T}
outputs:
  y: {dtype: T}
runtimes: [onnxruntime, ggml, openvino]
