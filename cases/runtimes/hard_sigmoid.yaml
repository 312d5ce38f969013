op: hard_sigmoid
sweep:
  T: [f32, f16]
  rows: [3]
  cols: [343]
  alpha: [0.2, 0.16666666666666666]
  beta: [0.5, 0.6]
inputs:
  x: {shape: [rows, cols], dtype: T}
outputs:
  y: {}
runtimes:
  - {name: onnxruntime, precision: {intermediates: T}}
  - ggml
  - {name: openvino, precision: {intermediates: T}}
