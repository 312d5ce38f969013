title: PyTorch's matmul
op: matmul
sweep:
  T: [f32, f16, bf16]
  M: {min: 1, max: 300}
  N: {min: 1, max: 300}
  K: {min: 1, max: 8200}
inputs:
  a: {shape: [M, K], dtype: T, layout: any}
  b: {shape: [K, N], dtype: T, layout: any}
outputs:
  y: {}
kernels:
  - {name: torch, source: "torch_kernels.py:matmul", args: {reduced: false}}
  # By default PyTorch lets cuBLAS add up split-K parts in the inputs' type; see its notes on numerical accuracy.
  - {name: torch-default, source: "torch_kernels.py:matmul", args: {reduced: true}, precision: {accumulate: T}}
