title: Strided views, which only ggml takes
op: resize
sweep:
  height: {min: 1, max: 20}
  width: {min: 1, max: 40}
let:
  sizes: [2, 3, 2 * height, 3 * width]
inputs:
  x: {shape: [2, 3, height, width], layout: any, values: normal}
outputs:
  y: {}
attrs: {mode: linear}
runtimes: [ggml]
