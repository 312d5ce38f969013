title: A cache as a view, as llama.cpp has it
op: attention
sweep:                          # few values, as each new shader takes seconds to compile on lavapipe
  batch: [1, 2]
  shared: [4]
  queries: [1]
  keys: [70]
deep_points:
  - {batch: 2, shared: 1, queries: 5, keys: 256}
  - {batch: 2, queries: 70, keys: 2048}
inputs:
  q: {shape: [batch, 2 * shared, queries, 64], layout: {kind: rows, align: 4}, values: normal}
  k: {shape: [batch, 2, keys, 64], dtype: f16, layout: {kind: rows, align: 8}, values: normal}
  v: {shape: [batch, 2, keys, 64], dtype: f16, layout: {kind: rows, align: 8}, values: normal}
outputs:
  y: {}
precision: {intermediates: f16, operands: f16, accumulate: f16}
runtimes: [ggml]
