op: not
sweep:
  T: [bool]
  rows: [3]
  cols: [343]
inputs:
  x: {shape: [rows, cols], dtype: T}
outputs:
  y: {dtype: bool}
runtimes: [onnxruntime, openvino]
