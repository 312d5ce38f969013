title: Transposed convolution as ggml has it
op: conv_transpose
sweep:
  batch: {min: 1, max: 3}
  height: {min: 1, max: 40}
  width: {min: 1, max: 70}
  ins: {min: 1, max: 40}
  outs: {min: 1, max: 40}
  stride: [1, 2]
let:
  strides: [stride, stride]
inputs:
  x: {shape: [batch, ins, height, width]}
  w: {shape: [ins, outs, 2, 3]}
outputs:
  y: {}
runtimes: [ggml]
