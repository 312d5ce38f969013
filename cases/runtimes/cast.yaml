op: cast
sweep:
  T: [f32, f16, i32, u8, bool]
  rows: {min: 1, max: 70}
  cols: {min: 1, max: 70000}
  to: [f32, f16, i32, u8, bool]
where:
  - T != to
inputs:
  x: {shape: [rows, cols], dtype: T}
outputs:
  y: {dtype: to}
runtimes: [onnxruntime, ggml, openvino]
