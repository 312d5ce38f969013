op: identity
sweep:
  T: [f32, f16, i32]
  rows: {min: 1, max: 70}
  cols: {min: 1, max: 70000}
inputs:
  x: {shape: [rows, cols], dtype: T}
outputs:
  y: {dtype: T}
runtimes: [onnxruntime, ggml, openvino]
