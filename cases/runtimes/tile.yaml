op: tile
sweep:
  T: [f32, f16, i32]
  rows: {min: 1, max: 70}
  cols: {min: 1, max: 1100}
  down: {min: 1, max: 5}
  across: {min: 1, max: 9}
let:
  repeats: "[down, across]"
inputs:
  x: {shape: [rows, cols], dtype: T}
outputs:
  y: {dtype: T}
runtimes: [onnxruntime, ggml, openvino]
