op: quick_gelu
sweep:
  T: [f32, f16]
  rows: {min: 1, max: 70}
  cols: {min: 1, max: 70000}
  alpha: [1.702, 1.0]
inputs:
  x: {shape: [rows, cols], dtype: T}
outputs:
  y: {}
runtimes: [onnxruntime, ggml, openvino]
