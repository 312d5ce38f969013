op: rms_norm
sweep:
  T: [f32, f16]
  batch: {min: 1, max: 5}
  rows: {min: 1, max: 70}
  cols: {min: 1, max: 17000}
  axis: [-1, 1]
  eps: [1.0e-5, 0.1]
let:
  normalised: "[cols] if axis == -1 else [rows, cols]"
inputs:
  x: {shape: [batch, rows, cols], dtype: T}
  scale: {shape: "normalised", dtype: T}
outputs:
  y: {}
runtimes:
  - {name: onnxruntime, precision: {intermediates: T}}
  - ggml
  - openvino
