op: reduce_mean
sweep:
  T: [f32, f16]
  batch: {min: 1, max: 9}
  rows: {min: 1, max: 3000}
  cols: {min: 1, max: 70000}
  over: [last, middle, first, outer, inner, all]
  keepdims: [false, true]
let:
  axes: "{'last': [-1], 'middle': [1], 'first': [0], 'outer': [0, 2], 'inner': [1, 2], 'all': [0, 1, 2]}[over]"
inputs:
  data: {shape: [batch, rows, cols], dtype: T}
outputs:
  y: {}
runtimes:
  - onnxruntime
  - ggml
  - openvino
