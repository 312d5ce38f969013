op: batch_norm
sweep:
  T: [f32, f16]
  batch: {min: 1, max: 3}
  channels: {min: 1, max: 40}
  height: {min: 1, max: 300}
  width: {min: 1, max: 300}
  r: [4, 3, 5]
  eps: [1.0e-5, 0.1]
inputs:
  x: {shape: "[batch, channels] + [2, height, width][5 - r:]", dtype: T}
  scale: {shape: [channels], dtype: T}
  bias: {shape: [channels], dtype: T}
  mean: {shape: [channels], dtype: T}
  var: {shape: [channels], dtype: T}
outputs:
  y: {}
runtimes:
  - {name: onnxruntime, precision: {intermediates: T}}
  - {name: openvino, precision: {intermediates: T}}
