op: matmul_integer
sweep:
  T: [u8, i8]
  M: {min: 1, max: 300}
  N: {min: 1, max: 300}
  K: {min: 1, max: 4100}
  U: [u8, i8]
  asymmetric: [false, true]
inputs:
  a: {shape: [M, K], dtype: T}
  b: {shape: [K, N], dtype: U}
  a_zero_point: {shape: [], dtype: T, where: asymmetric}
  b_zero_point: {shape: [], dtype: U, where: asymmetric}
outputs:
  y: {dtype: i32}
runtimes: [onnxruntime, openvino]
