op: gather_nd
sweep:
  T: [f32, f16]
  batch: {min: 1, max: 5}
  rows: {min: 1, max: 70}
  cols: {min: 1, max: 1100}
  picked: {min: 1, max: 300}
  depth: [1, 2]
  batch_dims: [0, 1]
inputs:
  data: {shape: [batch, rows, cols], dtype: T}
  indices: {shape: [batch, picked, depth], dtype: i64}
outputs:
  y: {}
runtimes: [onnxruntime, openvino]
