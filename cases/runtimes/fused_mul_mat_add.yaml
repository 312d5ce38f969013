title: A product and one or two additions, which ggml's Vulkan backend fuses for a single row
op: fused.py:mul_mat_add
sweep:
  W: [f32, f16, q4_0, q6_k]
  M: [1, 2]
  N: {min: 1, max: 300}
  depth: {min: 1, max: 1100}
  twice: [false, true]
let:
  block: "{'q4_0': 32, 'q6_k': 256}[W] if W in [q4_0, q6_k] else 1"
  K: ceil(depth / block) * block
inputs:
  weights: {shape: [N, K], dtype: W, values: normal}
  x: {shape: [M, K], values: normal}
  bias: {shape: [N], layout: rows, values: normal}
  skip: {shape: [M, N], layout: rows, values: normal, where: twice}
outputs:
  y: {dtype: f32}
precision: {operands: W if block == 1 else 'q8'}
runtimes:
  - name: ggml
    nodes:
      - {op: mul_mat, inputs: [weights, x], outputs: product}
      - {op: add, inputs: [product, bias], outputs: y, where: not twice}
      - {op: add, inputs: [product, bias], outputs: biased, where: twice}
      - {op: add, inputs: [biased, skip], outputs: y, where: twice}
