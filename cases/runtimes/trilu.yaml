op: trilu
sweep:
  T: [f32, f16]
  batch: {min: 1, max: 9}
  rows: {min: 1, max: 300}
  cols: {min: 1, max: 5000}
  k: [0, 1, -2]
  upper: [false, true]
inputs:
  x: {shape: [batch, rows, cols], dtype: T}
outputs:
  y: {}
runtimes: [onnxruntime, ggml, openvino]
