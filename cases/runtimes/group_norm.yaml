op: group_norm
sweep:
  T: [f32, f16]
  batch: {min: 1, max: 3}
  num_groups: {min: 1, max: 33}
  members: {min: 1, max: 10}
  height: {min: 1, max: 300}
  width: {min: 1, max: 300}
  eps: [1.0e-5, 0.1]
let:
  channels: num_groups * members
inputs:
  x: {shape: [batch, channels, height, width], dtype: T}
  scale: {shape: [channels], dtype: T}
  bias: {shape: [channels], dtype: T}
outputs:
  y: {}
runtimes:
  - {name: onnxruntime, precision: {intermediates: T}}
  - ggml
  - openvino
