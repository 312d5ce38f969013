title: Convolution of sequences and volumes
op: conv
sweep:
  T: [f32, f16]
  spatial: [1, 3]
  batch: {min: 1, max: 3}
  depth: {min: 1, max: 5}
  width: {min: 1, max: 4100}
  K: {min: 1, max: 5}
  stride: {min: 1, max: 3}
  ins: {min: 1, max: 20}
  outs: {min: 1, max: 20}
  grouping: [single, grouped, depthwise]
  padding: [explicit, dilated, SAME_LOWER]
let:
  kernel: "[2, K % 3 + 1, K][-spatial:]"
  strides: "[2, 1, stride][-spatial:]"
  group: "{'single': 1, 'grouped': 3, 'depthwise': ins}[grouping]"
  C: 1 if grouping == 'depthwise' else ins
  M: 1 if grouping == 'depthwise' else outs
  auto_pad: padding if padding == 'SAME_LOWER' else 'NOTSET'
  dilations: "([1, 2, 3] if padding == 'dilated' else [1, 1, 1])[-spatial:]"
  pads: "[1, 0, K // 2][-spatial:] + [0, 1, K // 3][-spatial:] if auto_pad == 'NOTSET' else null"
inputs:
  x: {shape: "[batch, group * C] + [depth + 1, 5, width + (K - 1) * dilations[-1]][-spatial:]", dtype: T}
  w: {shape: "[group * M, C] + kernel", dtype: T}
  b: {shape: [group * M], dtype: T, where: padding != 'dilated'}
outputs:
  y: {}
runtimes:
  - {name: onnxruntime, precision: {intermediates: T}}
  - openvino
