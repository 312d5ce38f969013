op: concat
sweep:
  T: [f32, f16, i32]
  batch: {min: 1, max: 9}
  rows: {min: 1, max: 300}
  cols: {min: 1, max: 5000}
  other: {min: 1, max: 70}
  axis: [2, 1, 0]
  three: [false, true]
inputs:
  a: {shape: [batch, rows, cols], dtype: T}
  b: {shape: "[[other, rows, cols], [batch, other, cols], [batch, rows, other]][axis]", dtype: T}
  c: {shape: [batch, rows, cols], dtype: T, where: three}
outputs:
  y: {dtype: T}
runtimes: [onnxruntime, ggml, openvino]
