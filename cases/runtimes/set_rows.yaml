op: set_rows
sweep:
  T: [f32, f16]
  heads: {min: 1, max: 5}
  rows: {min: 1, max: 300}
  cols: {min: 1, max: 1100}
  written: {min: 1, max: 70}
  I: [i64, i32]
let:
  count: min(written, rows)
inputs:
  dst: {shape: [heads, rows, cols], dtype: T}
  src: {shape: [heads, count, cols]}
  indices: {shape: [count], dtype: I}
outputs:
  y: {into: dst}
runtimes: [ggml]
