op: gather_block_quantized
sweep:
  T: [f32, f16]
  Q: [u8, u4, i4]
  rows: {min: 1, max: 300}
  cols: {min: 2, max: 1100, multiple_of: 2}
  picked: {min: 1, max: 70}
  block_size: [32, 16, 128]
  asymmetric: [false, true]
let:
  packing: 2 if Q == u8 else 1
  blocks: ceil(cols / block_size)
inputs:
  data: {shape: [rows, cols // packing], dtype: Q}
  indices: {shape: [picked], dtype: i64}
  scales: {shape: [rows, blocks], dtype: T}
  zero_points: {shape: "[rows, ceil(blocks / packing)]", dtype: Q, where: asymmetric}
outputs:
  y: {}
runtimes: [onnxruntime, openvino]
