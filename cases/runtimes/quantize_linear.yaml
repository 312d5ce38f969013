op: quantize_linear
sweep:
  T: [f32, f16]
  rows: {min: 1, max: 70}
  cols: {min: 1, max: 5000}
  Q: [u8, i8, u4, i4]
  per: [tensor, row, block, flat_block]
  asymmetric: [false, true]
let:
  block_size: 0 if per in ['tensor', 'row'] else 16
  axis: 1 if per == 'block' else 0
  whole: "[cols] if per == 'flat_block' else [rows, cols]"
  steps: "{'tensor': [], 'row': [rows], 'block': [rows, ceil(cols / 16)], 'flat_block': [ceil(cols / 16)]}[per]"
where:
  - T == f32 or Q in [u8, i4]
inputs:
  x: {shape: "whole", dtype: T}
  y_scale: {shape: "steps", dtype: T}
  y_zero_point: {shape: "steps", dtype: Q, where: asymmetric}
outputs:
  y: {dtype: Q}
attrs:
  output_dtype: =Q
runtimes: [onnxruntime, openvino]
