title: Which of several equal values is named
op: argmax
sweep:
  cols: {min: 1, max: 5000}
  axis: [-1, 0]
  select_last_index: [false, true]
inputs:
  data: {shape: [5, cols], values: [integers, constant]}
outputs:
  y: {dtype: i64}
runtimes: [onnxruntime, openvino]
