op: matmul_nbits
sweep:
  T: [f32, f16]
  M: {min: 1, max: 140}
  N: {min: 1, max: 300}
  K: {min: 16, max: 4100, multiple_of: 16}
  bits: [4, 8]
  block_size: [32, 16, 128]
  asymmetric: [false, true]
  biased: [false, true]
let:
  blocks: ceil(K / block_size)
inputs:
  a: {shape: [M, K], dtype: T}
  b: {shape: [N, blocks, block_size * bits // 8], dtype: u8}
  scales: {shape: [N, blocks], dtype: T}
  zero_points: {shape: "[N, ceil(blocks * bits / 8)]", dtype: u8, where: asymmetric}
  bias: {shape: [N], dtype: T, where: biased}
outputs:
  y: {}
runtimes:
  - {name: onnxruntime, precision: {intermediates: T}}
  - {name: openvino, precision: {intermediates: T}}
