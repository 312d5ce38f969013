op: split
sweep:
  T: [f32, f16, i32]
  batch: {min: 1, max: 9}
  rows: {min: 1, max: 300}
  cols: {min: 1, max: 5000}
  other: {min: 1, max: 70}
  axis: [2, 1, 0]
let:
  split: "[[batch, rows, cols][axis], other]"
inputs:
  x: {shape: "[batch + other * (axis == 0), rows + other * (axis == 1), cols + other * (axis == 2)]", dtype: T}
outputs:
  first: {dtype: T}
  second: {dtype: T}
runtimes: [onnxruntime, ggml, openvino]
