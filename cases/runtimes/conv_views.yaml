title: A depthwise convolution on views. There are few checks, as each abort costs a process
op: conv
inputs:
  x: {shape: [2, 4, 5, 8], layout: {kind: rows, align: 4}, values: normal}
  w: {shape: [4, 1, 3, 3], values: normal}
outputs:
  y: {}
attrs: {group: 4}
runtimes: [ggml]
