op: argsort
sweep:
  T: [f32, f16]
  rows: {min: 1, max: 70}
  cols: {min: 1, max: 5000}
  descending: [false, true]
inputs:
  x: {shape: [rows, cols], dtype: T}
outputs:
  y: {dtype: i64}
runtimes: [ggml]
