title: Strided views, which only ggml takes
op: gather
sweep:
  T: [f32, f16]
  rows: {min: 1, max: 40}
  cols: {min: 1, max: 1100}
  picked: {min: 1, max: 40}
inputs:
  data: {shape: [rows, cols], dtype: T, layout: {kind: rows, align: 8}, values: normal}
  indices: {shape: [picked], dtype: i32}
outputs:
  y: {}
runtimes: [ggml]
