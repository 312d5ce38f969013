op: not
sweep:
  T: [bool]
  rows: {min: 1, max: 70}
  cols: {min: 1, max: 70000}
inputs:
  x: {shape: [rows, cols], dtype: T}
outputs:
  y: {dtype: bool}
runtimes: [onnxruntime, ggml, openvino]
