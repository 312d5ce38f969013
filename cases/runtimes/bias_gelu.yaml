op: bias_gelu
sweep:
  T: [f32, f16]
  rows: [3]
  cols: [343]
  approximate: [none, tanh]
inputs:
  x: {shape: [rows, cols], dtype: T}
  bias: {shape: [cols], dtype: T}
outputs:
  y: {}
runtimes:
  - {name: onnxruntime, precision: {intermediates: T}}
  - openvino
