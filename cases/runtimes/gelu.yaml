op: gelu
sweep:
  T: [f32, f16]
  rows: {min: 1, max: 70}
  cols: {min: 1, max: 70000}
  approximate: [none, tanh]
inputs:
  x: {shape: [rows, cols], dtype: T}
outputs:
  y: {}
runtimes:
  - {name: onnxruntime, precision: {intermediates: T}}
  - ggml
  - openvino
