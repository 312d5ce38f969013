op: quick_gelu
sweep:
  T: [f32, f16]
  rows: [3]
  cols: [343]
  alpha: [1.702, 1.0]
inputs:
  x: {shape: [rows, cols], dtype: T}
outputs:
  y: {}
runtimes:
  - {name: onnxruntime, precision: {intermediates: T}}
  - ggml
  - openvino
