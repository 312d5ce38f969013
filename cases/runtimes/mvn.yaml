op: mvn
sweep:
  T: [f32, f16]
  batch: {min: 1, max: 3}
  channels: {min: 1, max: 40}
  height: {min: 1, max: 300}
  width: {min: 1, max: 300}
  over: [plane, sample, row]
  eps_mode: [inside_sqrt, outside_sqrt]
  normalize_variance: [true, false]
let:
  axes: "{'plane': [2, 3], 'sample': [1, 2, 3], 'row': [3]}[over]"
inputs:
  x: {shape: [batch, channels, height, width], dtype: T}
outputs:
  y: {}
runtimes: [onnxruntime, ggml, openvino]
