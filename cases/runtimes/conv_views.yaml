title: Strided views, which only ggml takes
op: conv
sweep:
  height: {min: 3, max: 20}
  width: {min: 3, max: 40}
  depthwise: [false, true]
let:
  group: 4 if depthwise else 1
inputs:
  x: {shape: [2, 4, height, width], layout: {kind: rows, align: 4}, values: normal}
  w: {shape: [4, 4 // group, 3, 3], values: normal}
outputs:
  y: {}
runtimes: [ggml]
