op: softmax
sweep:
  T: [f32, f16]
  batch: {min: 1, max: 9}
  rows: {min: 1, max: 3000}
  cols: {min: 1, max: 70000}
  axis: [-1, 1, 0]
inputs:
  x: {shape: [batch, rows, cols], dtype: T}
outputs:
  y: {}
runtimes:
  - {name: onnxruntime, precision: {intermediates: T}}
  - ggml
  - openvino
