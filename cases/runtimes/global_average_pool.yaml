op: global_average_pool
sweep:
  T: [f32, f16]
  batch: {min: 1, max: 3}
  channels: {min: 1, max: 40}
  height: {min: 1, max: 300}
  width: {min: 1, max: 300}
  rank: [4, 3]
inputs:
  x: {shape: "[batch, channels, width] if rank == 3 else [batch, channels, height, width]", dtype: T}
outputs:
  y: {}
runtimes:
  - {name: onnxruntime, precision: {intermediates: T}}
  - ggml
  - openvino
