op: max_pool
sweep:
  T: [f32, f16]
  batch: {min: 1, max: 3}
  height: {min: 1, max: 2100}
  width: {min: 1, max: 4100}
  KH: {min: 1, max: 5}
  KW: {min: 1, max: 7}
  stride: {min: 1, max: 3}
  channels: {min: 1, max: 40}
  padding: [unpadded, explicit, dilated, SAME_UPPER, SAME_LOWER]
  ceil_mode: [false, true]
let:
  strides: "[stride, stride % 3 + 1]"
  kernel_shape: "[KH, KW]"
  auto_pad: padding if padding in ['SAME_UPPER', 'SAME_LOWER'] else 'NOTSET'
  dilations: "[2, 3] if padding == 'dilated' else [1, 1]"
  pads: "[KH // 2, (KW - 1) // 3, (KH - 1) // 2, KW // 2] if padding == 'explicit' else null"
where:
  - auto_pad == 'NOTSET' or (not ceil_mode and KH >= strides[0] and KW >= strides[1])
inputs:
  x: {shape: "[batch, channels, height + (KH - 1) * dilations[0], width + (KW - 1) * dilations[1]]", dtype: T}
outputs:
  y: {}
runtimes: [onnxruntime, ggml, openvino]
