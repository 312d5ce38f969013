op: cos
sweep:
  T: [f32, f16]
  rows: [3]
  cols: [343]
inputs:
  x: {shape: [rows, cols], dtype: T}
outputs:
  y: {}
runtimes:
  - {name: onnxruntime, precision: {intermediates: T}}
  - ggml
  - openvino
