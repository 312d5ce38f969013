title: PyTorch's layer norm
op: layer_norm
sweep:
  T: [f32, f16, bf16]
  rows: {min: 1, max: 40}
  cols: {min: 1, max: 70000}
inputs:
  x: {shape: [rows, cols], dtype: T, layout: rows}
  scale: {shape: [cols], dtype: T}
  bias: {shape: [cols], dtype: T}
outputs:
  y: {}
kernels:
  - {name: torch, source: "torch_kernels.py:layer_norm"}
