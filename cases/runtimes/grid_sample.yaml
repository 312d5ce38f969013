op: grid_sample
sweep:
  T: [f32, f16]
  channels: {min: 1, max: 9}
  height: {min: 2, max: 40}
  width: {min: 2, max: 4100}
  new_height: {min: 1, max: 40}
  new_width: {min: 1, max: 70}
  mode: [linear, nearest, cubic]
  padding_mode: [zeros, border, reflection]
  align_corners: [false, true]
inputs:
  x: {shape: [2, channels, height, width], dtype: T}
  grid: {shape: [2, new_height, new_width, 2], dtype: T}
outputs:
  y: {}
runtimes: [onnxruntime, openvino]
