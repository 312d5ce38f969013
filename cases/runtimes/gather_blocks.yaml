title: Rows of a quantised table
op: gather
sweep:
  Q: [q4_0, q4_1, q5_0, q5_1, q8_0, q2_k, q3_k, q4_k, q5_k, q6_k, mxfp4, nvfp4]
  cols: [256, 1280]
inputs:
  data: {shape: [5, cols], dtype: Q, values: normal}
  indices: {shape: [7], dtype: i32}
outputs:
  y: {dtype: f32}
runtimes: [ggml]
