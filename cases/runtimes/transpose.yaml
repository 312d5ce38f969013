op: transpose
sweep:
  T: [f32, f16, i32]
  batch: {min: 1, max: 9}
  rows: {min: 1, max: 300}
  cols: {min: 1, max: 5000}
  heads: {min: 1, max: 5}
  order: [inner, heads, channels_last, channels_first, reversed]
let:
  perm: "{'inner': [0, 1, 3, 2], 'heads': [0, 2, 1, 3], 'channels_last': [0, 2, 3, 1], 'channels_first': [0, 3, 1, 2], 'reversed': [3, 2, 1, 0]}[order]"
inputs:
  data: {shape: [batch, heads, rows, cols], dtype: T}
outputs:
  y: {dtype: T}
runtimes: [onnxruntime, ggml, openvino]
