title: Transposed convolution in 1-D as ggml has it, with the long kernels of vocoders
op: conv_transpose
sweep:
  W: [f32, f16]
  length: {min: 1, max: 2100}
  KW: {min: 1, max: 300}
  stride: [1, 2, 5, 32]
  ins: {min: 1, max: 9}
  outs: {min: 1, max: 5}
let:
  strides: [stride]
points:
  - {stride: 32, KW: 64, length: 128}   # just past the 4,096 floats that the Vulkan kernel shares
inputs:
  x: {shape: [1, ins, length], values: normal}
  w: {shape: [ins, outs, KW], dtype: W, values: normal}
outputs:
  y: {}
precision: {operands: W}
runtimes: [ggml]
