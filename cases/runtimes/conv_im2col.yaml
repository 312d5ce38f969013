title: Convolutions of 1 to 3 axes, as ggml builds them from im2col and a product
op: conv
sweep:
  axes: [1, 2, 3]
  batch: [1, 2]
  width: {min: 1, max: 2100}
  KW: {min: 1, max: 7}
  stride: [1, 2]
  dilation: [1, 3]
  ins: {min: 1, max: 20}
  outs: {min: 1, max: 20}
  depthwise: [false, true]
let:
  group: ins if depthwise else 1
  strides: "[2, 1, stride][-axes:]"
  dilations: "[1, 1, dilation][-axes:]"
  pads: "[0, 1, KW // 2][-axes:] + [0, 1, KW // 2][-axes:]"
inputs:
  x: {shape: "[batch, ins] + [3, 4, width + (KW - 1) * dilation][-axes:]", values: [normal, small]}
  w: {shape: "[ins if depthwise else outs, ins // group] + [2, 3, KW][-axes:]", dtype: f16, values: [normal, small]}
outputs:
  y: {}
where: axes < 3 or not depthwise
precision: {operands: f16, accumulate: f16}
runtimes: [ggml]
