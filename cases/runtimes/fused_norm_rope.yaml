title: A norm, its scale and RoPE, which ggml's Vulkan backend fuses up to 1,024 columns
op: fused.py:norm_rope
sweep:
  batch: [1, 2]
  tokens: {min: 1, max: 70}
  heads: {min: 1, max: 5}
  size: [8, 80, 128, 1024, 1028]
  partial: [false, true]
  neox: [false, true]
let:
  n_dims: size // 2 if partial else size
inputs:
  x: {shape: [batch, tokens, heads, size], layout: rows, values: normal}
  scale: {shape: [size], layout: rows, values: normal}
  positions: {shape: [tokens], dtype: i32, values: {min: 0, max: 63}}
outputs:
  y: {}
runtimes:
  - name: ggml
    nodes:
      - {op: rms_norm, inputs: [x, scale], outputs: normed}
      - {op: rope, inputs: [normed, positions], outputs: y, attrs: {n_dims: =n_dims, neox: =neox}}
