op: skip_rms_norm
sweep:
  T: [f32, f16]
  batch: {min: 1, max: 5}
  rows: {min: 1, max: 70}
  cols: {min: 1, max: 17000}
  skip_batch: [same, one, dropped]
  biased: [false, true]
  summed: [false, true]
inputs:
  x: {shape: [batch, rows, cols], dtype: T}
  skip: {shape: "{'same': [batch, rows, cols], 'one': [1, rows, cols], 'dropped': [rows, cols]}[skip_batch]", dtype: T}
  gamma: {shape: [cols], dtype: T}
  bias: {shape: [cols], dtype: T, where: biased}
outputs:
  y: {}
  total: {where: summed}
attrs:
  eps: 1.0e-5
runtimes:
  - {name: onnxruntime, precision: {intermediates: T}}
  - ggml
  - openvino
