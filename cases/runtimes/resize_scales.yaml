title: Resizing by scales, of sequences, images with their channels last, and volumes
op: resize
sweep:
  T: [f32, f16]
  channels: {min: 1, max: 9}
  width: {min: 4, max: 4100}
  eighths: {min: 2, max: 32}
  form: [sequence, image, channels_last, volume]
  mode: [nearest, linear]
  coordinate_transformation_mode: [half_pixel, asymmetric]
let:
  scale: eighths / 8
  scales: "{'sequence': [1, 1, scale], 'image': [1, 1, 2, scale], 'channels_last': [1, 2, scale, 1], 'volume': [1, 1, 0.5, 2, scale]}[form]"
inputs:
  x: {shape: "{'sequence': [2, channels, width], 'image': [2, channels, 3, width], 'channels_last': [2, 3, width, channels], 'volume': [1, channels, 5, 3, width]}[form]", dtype: T}
outputs:
  y: {}
runtimes: [onnxruntime, openvino]
