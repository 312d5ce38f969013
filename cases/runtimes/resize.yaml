op: resize
sweep:
  T: [f32, f16]
  channels: {min: 1, max: 9}
  height: {min: 1, max: 70}
  width: {min: 1, max: 4100}
  new_height: {min: 1, max: 70}
  new_width: {min: 1, max: 4100}
  method: [round_prefer_floor, round_prefer_ceil, floor, ceil, linear, cubic]
  coordinate_transformation_mode: [half_pixel, pytorch_half_pixel, align_corners, asymmetric]
let:
  sizes: "[2, channels, new_height, new_width]"
  mode: method if method in ['linear', 'cubic'] else 'nearest'
  nearest_mode: method if mode == 'nearest' else 'round_prefer_floor'
inputs:
  x: {shape: [2, channels, height, width], dtype: T}
outputs:
  y: {}
runtimes: [onnxruntime, ggml, openvino]
