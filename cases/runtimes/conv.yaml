op: conv
sweep:
  T: [f32, f16]
  batch: {min: 1, max: 3}
  height: {min: 1, max: 2100}
  width: {min: 1, max: 4100}
  KH: {min: 1, max: 5}
  KW: {min: 1, max: 7}
  stride: {min: 1, max: 3}
  ins: {min: 1, max: 40}
  outs: {min: 1, max: 40}
  grouping: [single, grouped, depthwise]
  padding: [explicit, dilated, SAME_UPPER, SAME_LOWER]
  biased: [false, true]
let:
  strides: "[stride, stride % 3 + 1]"
  group: "{'single': 1, 'grouped': 3, 'depthwise': ins}[grouping]"
  C: 1 if grouping == 'depthwise' else ins
  M: 1 if grouping == 'depthwise' else outs
  auto_pad: "'NOTSET' if padding in ['explicit', 'dilated'] else padding"
  dilations: "[2, 3] if padding == 'dilated' else [1, 1]"
  pads: "[KH // 2, (KW - 1) // 3, (KH - 1) // 2, KW // 2] if auto_pad == 'NOTSET' else null"
inputs:
  x: {shape: "[batch, group * C, height + (KH - 1) * dilations[0], width + (KW - 1) * dilations[1]]", dtype: T}
  w: {shape: [group * M, C, KH, KW], dtype: T}
  b: {shape: [group * M], dtype: T, where: biased}
outputs:
  y: {}
runtimes:
  - {name: onnxruntime, precision: {intermediates: T}}
  - ggml
  - openvino
