op: reduce_prod
sweep:
  T: [f32, f16]
  batch: [3]
  rows: [5]
  cols: [7, 1100]
  over: [last, middle, all]
  keepdims: [true]
let:
  axes: "{'last': [-1], 'middle': [1], 'first': [0], 'outer': [0, 2], 'inner': [1, 2], 'all': [0, 1, 2]}[over]"
inputs:
  data: {shape: [batch, rows, cols], dtype: T}
outputs:
  y: {}
runtimes:
  - {name: onnxruntime, precision: {intermediates: T}}
  - openvino
