title: PyTorch's scaled dot-product attention
op: attention
sweep:
  T: [f32, f16, bf16]
  is_causal: [0, 1]
  D: [8, 20, 64, 128]
  H: [1, 3]
  S: {min: 1, max: 300}
  L: {min: 1, max: 4100}
inputs:
  q: {shape: [2, H, S, D], dtype: T}
  k: {shape: [2, H, L, D], dtype: T}
  v: {shape: [2, H, L, D], dtype: T}
outputs:
  y: {}
kernels:
  # FlashAttention rounds the softmax's weights to the inputs' type for the second product.
  - {name: torch, source: "torch_kernels.py:attention", precision: {operands: T}}
