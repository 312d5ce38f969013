title: PyTorch's softmax
op: softmax
sweep:
  T: [f32, f16, bf16]
  rows: {min: 1, max: 40}
  cols: {min: 1, max: 70000}
inputs:
  x: {shape: [rows, cols], dtype: T, layout: any}
outputs:
  y: {}
kernels:
  - {name: torch, source: "torch_kernels.py:softmax"}
