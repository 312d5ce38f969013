op: pad
sweep:
  T: [f32, f16]
  batch: {min: 1, max: 9}
  rows: {min: 1, max: 300}
  cols: {min: 1, max: 5000}
  before: {min: -2, max: 9}
  after: {min: 0, max: 9}
  mode: [constant, reflect, edge, wrap]
  constant_value: [0, -1.5]
let:
  crop: max(-before, 0)
  pads: "[0, min(after, rows - 1), min(before, cols - 1), 0, min(before, rows - 1), min(after, cols - 1)]"
where:
  - mode == 'constant' or constant_value == 0
  - before >= 0 or mode in ['constant', 'edge']   # ONNX does not say whether the others crop first
inputs:
  data: {shape: [batch, rows + crop, cols + crop], dtype: T}
outputs:
  y: {}
runtimes: [onnxruntime, ggml, openvino]
