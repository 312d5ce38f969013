op: depth_to_space
sweep:
  T: [f32, f16]
  batch: {min: 1, max: 3}
  channels: {min: 1, max: 40}
  height: {min: 1, max: 300}
  width: {min: 1, max: 300}
  blocksize: [2, 3]
  mode: [DCR, CRD]
inputs:
  x: {shape: [batch, channels * blocksize ** 2, height, width], dtype: T}
outputs:
  y: {}
runtimes: [onnxruntime, openvino]
