op: reglu
sweep:
  T: [f32, f16]
  rows: [3]
  cols: [343]
inputs:
  gate: {shape: [rows, cols], dtype: T}
  up: {shape: [rows, cols], dtype: T}
outputs:
  y: {}
runtimes: [ggml]
