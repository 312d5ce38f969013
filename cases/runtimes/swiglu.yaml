op: swiglu
sweep:
  T: [f32, f16]
  rows: {min: 1, max: 70}
  cols: {min: 1, max: 70000}
inputs:
  gate: {shape: [rows, cols], dtype: T}
  up: {shape: [rows, cols], dtype: T}
outputs:
  y: {}
runtimes: [ggml]
