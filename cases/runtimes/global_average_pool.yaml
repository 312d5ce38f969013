op: global_average_pool
sweep:
  T: [f32, f16]
  batch: {min: 1, max: 3}
  channels: {min: 1, max: 40}
  height: {min: 1, max: 300}
  width: {min: 1, max: 70000}
  r: [4, 3, 5]
inputs:
  x: {shape: "[batch, channels] + [2, height, width][5 - r:]", dtype: T}
outputs:
  y: {}
runtimes:
  - {name: onnxruntime, precision: {intermediates: T}}
  - ggml
  - openvino
