op: top_k
sweep:
  T: [f32, f16]
  rows: {min: 1, max: 70}
  cols: {min: 1, max: 5000}
  wanted: {min: 1, max: 70}
  axis: [-1, 0]
  largest: [false, true]
let:
  k: min(wanted, cols if axis else rows)
inputs:
  x: {shape: [rows, cols], dtype: T}
outputs:
  values: {}
  indices: {dtype: i64}
runtimes: [onnxruntime, ggml, openvino]
