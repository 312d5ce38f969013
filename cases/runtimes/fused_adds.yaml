title: A run of additions, which ggml's Vulkan backend fuses where the shapes are equal
op: fused.py:adds
sweep:
  rows: {min: 1, max: 40}
  cols: {min: 1, max: 1100}
  broadcast: [false, true]
inputs:
  a: {shape: [2, rows, cols], layout: rows, values: normal}
  b: {shape: [2, rows, cols], layout: {kind: rows, align: 4}, values: normal}
  c: {shape: [2, rows, cols], layout: {kind: rows, align: 4}, values: normal}
  d: {shape: "[cols] if broadcast else [2, rows, cols]", values: normal}
outputs:
  y: {}
runtimes:
  - name: ggml
    nodes:
      - {op: add, inputs: [a, b], outputs: two}
      - {op: add, inputs: [two, c], outputs: three}
      - {op: add, inputs: [three, d], outputs: y}
