title: Max pooling of sequences and volumes
op: max_pool
sweep:
  T: [f32, f16]
  spatial: [1, 3]
  channels: {min: 1, max: 20}
  depth: {min: 1, max: 5}
  width: {min: 1, max: 4100}
  K: {min: 1, max: 140}
  stride: {min: 1, max: 3}
  padding: [explicit, dilated, same, dilated_same]
  ceil_mode: [false, true]
let:
  kernel_shape: "[3, 2, K][-spatial:]"
  strides: "[2, 1, stride][-spatial:]"
  auto_pad: "'SAME_LOWER' if 'same' in padding else 'NOTSET'"
  dilations: "([1, 2, 3] if 'dilated' in padding else [1, 1, 1])[-spatial:]"
  pads: "[1, 0, K // 2][-spatial:] + [1, 1, K // 3][-spatial:] if padding == 'explicit' else null"
where:
  - auto_pad == 'NOTSET' or (not ceil_mode and K >= stride)
inputs:
  x: {shape: "[2, channels] + [depth + 2, 3, width + (K - 1) * dilations[-1]][-spatial:]", dtype: T}
outputs:
  y: {}
runtimes:
  - {name: onnxruntime, precision: {intermediates: T}}
  - openvino
