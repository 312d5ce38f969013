title: Transpose, MatMul, a scale, a bias and an activation, which an optimiser may fuse
op: chains.py:matmul_chain
sweep:
  M: {min: 1, max: 70}
  N: {min: 1, max: 70}
  K: {min: 1, max: 300}
  form: [plain, batched, vector]
  transposed: [false, true]
  scale: [1.0, 0.125]
  activation: [none, leaky_relu, gelu]
let:
  columns: "[] if form == 'vector' else [N]"
inputs:
  a: {shape: "([3] if form == 'batched' else []) + ([K, M] if transposed else [M, K])"}
  w: {shape: "[K] + columns"}
  bias: {shape: columns}
outputs:
  y: {}
runtimes:
  - &chain
    name: onnxruntime
    constants: [w, bias]
    nodes:
      - {op: Transpose, inputs: [a], outputs: left, attrs: {perm: "=[0, 2, 1] if form == 'batched' else [1, 0]"}, where: transposed}
      - {op: MatMul, inputs: [left, w], outputs: product, where: transposed}
      - {op: MatMul, inputs: [a, w], outputs: product, where: not transposed}
      - {op: Mul, inputs: [product, scale], outputs: scaled}
      - {op: Add, inputs: [scaled, bias], outputs: y, where: activation == 'none'}
      - {op: Add, inputs: [scaled, bias], outputs: sum, where: activation != 'none'}
      - {op: LeakyRelu, inputs: [sum], outputs: y, attrs: {alpha: 0.25}, where: activation == 'leaky_relu'}
      - {op: Gelu, inputs: [sum], outputs: y, where: activation == 'gelu'}
  - {<<: *chain, name: openvino}
