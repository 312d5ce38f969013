title: Strided views, which only ggml takes
op: set_rows
sweep:
  T: [f32, f16]
  rows: {min: 3, max: 40}
  cols: {min: 1, max: 1100}
inputs:
  dst: {shape: [2, rows, cols], dtype: T, layout: rows, values: normal}
  src: {shape: [2, 3, cols], layout: rows, values: normal}
  indices: {shape: [3], dtype: i64}
outputs:
  y: {into: dst}
runtimes: [ggml]
