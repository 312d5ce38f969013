op: dynamic_quantize_linear
sweep:
  T: [f32]
  rows: {min: 1, max: 70}
  cols: {min: 1, max: 70000}
inputs:
  x: {shape: [rows, cols], dtype: T}
outputs:
  y: {dtype: u8}
  scale: {}
  zero_point: {dtype: u8}
runtimes: [onnxruntime, openvino]
