op: gemm
sweep:
  T: [f32, f16]
  M: {min: 1, max: 300}
  N: {min: 1, max: 300}
  K: {min: 1, max: 4100}
  trans_a: [false, true]
  trans_b: [false, true]
  addend: [absent, row, column, matrix, scalar]
let:
  alpha: 0.3 if addend in ['column', 'matrix'] else 1.0
  beta: -1.5 if addend in ['matrix', 'scalar'] else 1.0
inputs:
  a: {shape: "[K, M] if trans_a else [M, K]", dtype: T}
  b: {shape: "[N, K] if trans_b else [K, N]", dtype: T}
  c: {shape: "{'absent': [1], 'row': [N], 'column': [M, 1], 'matrix': [M, N], 'scalar': [1]}[addend]", dtype: T, where: addend != 'absent'}
outputs:
  y: {}
runtimes:
  - {name: onnxruntime, precision: {intermediates: T}}
  - {name: openvino, precision: {intermediates: T}}
