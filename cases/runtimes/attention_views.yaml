title: A cache as a view, as llama.cpp has it
op: attention
sweep:
  batch: [1, 2]
  shared: [1, 4]
  queries: [1, 5, 70]
  keys: {min: 1, max: 600}
inputs:
  q: {shape: [batch, 2 * shared, queries, 64], layout: {kind: rows, align: 4}, values: normal}
  k: {shape: [batch, 2, keys, 64], dtype: f16, layout: {kind: rows, align: 8}, values: normal}
  v: {shape: [batch, 2, keys, 64], dtype: f16, layout: {kind: rows, align: 8}, values: normal}
outputs:
  y: {}
precision: {intermediates: f16, operands: f16, accumulate: f16}
runtimes: [ggml]
