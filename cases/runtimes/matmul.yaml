op: matmul
sweep:
  T: [f32, f16]
  M: {min: 1, max: 300}
  N: {min: 1, max: 300}
  K: {min: 1, max: 4100}
  batch: {min: 1, max: 5}
  form: [plain, batched, shared_a, shared_b, crossed, vector_a, vector_b]
inputs:
  a: {shape: "{'plain': [M, K], 'batched': [batch, M, K], 'shared_a': [M, K], 'shared_b': [batch, M, K], 'crossed': [batch, 1, M, K], 'vector_a': [K], 'vector_b': [M, K]}[form]", dtype: T}
  b: {shape: "{'plain': [K, N], 'batched': [batch, K, N], 'shared_a': [batch, K, N], 'shared_b': [K, N], 'crossed': [3, K, N], 'vector_a': [K, N], 'vector_b': [K]}[form]", dtype: T}
outputs:
  y: {}
runtimes:
  - {name: onnxruntime, precision: {intermediates: T}}
  - ggml
  - openvino
