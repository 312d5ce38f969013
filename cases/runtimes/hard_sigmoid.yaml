op: hard_sigmoid
sweep:
  T: [f32, f16]
  rows: {min: 1, max: 70}
  cols: {min: 1, max: 70000}
  alpha: [0.2, 0.16666666666666666]
  beta: [0.5, 0.6]
inputs:
  x: {shape: [rows, cols], dtype: T}
outputs:
  y: {}
runtimes: [onnxruntime, ggml, openvino]
