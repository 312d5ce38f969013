title: Strided views, which only ggml takes
op: max_pool
sweep:
  height: {min: 2, max: 20}
  width: {min: 3, max: 40}
  planar: [false, true]
let:
  kernel_shape: "[2, 3] if planar else [3]"
inputs:
  x: {shape: "[2, 3, height, width] if planar else [2, height, width]", layout: {kind: rows, align: 4}, values: normal}
outputs:
  y: {}
runtimes: [ggml]
