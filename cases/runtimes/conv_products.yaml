title: Convolutions that a runtime may turn into one matrix product, and their near misses
op: conv
sweep:
  T: [f32, f16]
  batch: {min: 1, max: 3}
  height: {min: 1, max: 7}
  width: {min: 1, max: 9}
  ins: {min: 1, max: 300}
  outs: {min: 1, max: 140}
  kernel: [pointwise, whole_image]
  twist: [none, strided, padded_before, padded_after]
let:
  strides: "[2, 2] if twist == 'strided' else null"
  pads: "[1, 1, 0, 0] if twist == 'padded_before' else [0, 0, 1, 1] if twist == 'padded_after' else null"
inputs:
  x: {shape: [batch, ins, height, width], dtype: T}
  w: {shape: "[outs, ins] + ([1, 1] if kernel == 'pointwise' else [height, width])", dtype: T}
  b: {shape: [outs], dtype: T, where: batch != 2}
outputs:
  y: {}
runtimes:
  - {name: onnxruntime, precision: {intermediates: T}}
  - openvino
