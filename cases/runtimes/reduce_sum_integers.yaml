op: reduce_sum
sweep:
  T: [i32, i64]
  rows: {min: 1, max: 40}
  cols: {min: 1, max: 300}
  axis: [0, 1]
attrs: {axes: [=axis]}
inputs:
  data: {shape: [rows, cols], dtype: T}
outputs:
  y: {}
runtimes: [onnxruntime, openvino]
