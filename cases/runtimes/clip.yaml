op: clip
sweep:
  T: [f32, f16]
  rows: [3]
  cols: [343]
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
