op: leaky_relu
sweep:
  T: [f32, f16]
  rows: [3]
  cols: [343]
  alpha: [0.01, 0.2]
inputs:
  x: {shape: [rows, cols], dtype: T}
outputs:
  y: {}
runtimes: [onnxruntime, ggml, openvino]
