op: scatter_nd
sweep:
  T: [f32, f16]
  batch: {min: 1, max: 5}
  rows: {min: 1, max: 70}
  cols: {min: 1, max: 1100}
  picked: {min: 1, max: 300}
  depth: [1, 2]
  reduction: [none, add, max, min]
let:
  count: min(picked, batch * rows ** (depth - 1)) if reduction == 'none' else picked
inputs:
  data: {shape: [batch, rows, cols], dtype: T}
  indices: {shape: [count, depth], dtype: i64}
  updates: {shape: "[count, rows, cols] if depth == 1 else [count, cols]", dtype: T}
outputs:
  y: {}
runtimes: [onnxruntime, openvino]
