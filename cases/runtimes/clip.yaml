op: clip
sweep:
  T: [f32, f16]
  rows: {min: 1, max: 70}
  cols: {min: 1, max: 70000}
  low: [null, -0.5, 0]
  high: [null, 6]
inputs:
  x: {shape: [rows, cols], dtype: T}
outputs:
  y: {}
attrs:
  min: =low
  max: =high
runtimes: [onnxruntime, ggml, openvino]
