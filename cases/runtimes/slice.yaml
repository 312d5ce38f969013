op: slice
sweep:
  T: [f32, f16, i32]
  batch: {min: 1, max: 9}
  rows: {min: 1, max: 300}
  cols: {min: 1, max: 5000}
  step: [1, 2, -1, -3]
  start: [inside, before, beyond]
let:
  first: "{'inside': cols // 4 if step > 0 else -1, 'before': -cols - 9, 'beyond': cols + 9}[start]"
  axes: "[1, 2]"
  starts: "[rows // 3, first]"
  ends: "[rows, cols + 9] if step > 0 else [rows, -cols - 1]"
  steps: "[1, step]"
where:
  - start != 'beyond' or step < 0   # which would be empty
inputs:
  data: {shape: [batch, rows, cols], dtype: T}
outputs:
  y: {dtype: T}
runtimes: [onnxruntime, ggml, openvino]
