title: A residual and a layer norm, as one node or spelt out, which an optimiser may fuse
op: chains.py:norm_chain
sweep:
  rows: {min: 1, max: 33}
  cols: {min: 1, max: 1100}
  axis: [-1, 1]
  weights: [last, all]
  spelt_out: [false, true]
let:
  axes: "[2] if axis == -1 else [1, 2]"
  shape: "[rows, cols] if weights == 'all' else [cols]"
where:
  - axis == 1 or weights == 'last'
inputs:
  x: {shape: [2, rows, cols]}
  skip: {shape: [2, rows, cols]}
  scale: {shape: shape}
  bias: {shape: shape}
outputs:
  y: {}
runtimes:
  - &chain
    name: onnxruntime
    constants: [scale, bias]
    opset: 17
    nodes:
      - {op: Add, inputs: [x, skip], outputs: sum}
      - {op: LayerNormalization, inputs: [sum, scale, bias], outputs: y, attrs: {axis: =axis, epsilon: 1.0e-3}, where: not spelt_out}
      - {op: ReduceMean, inputs: [sum], outputs: mean, attrs: {axes: =axes}, where: spelt_out}
      - {op: Sub, inputs: [sum, mean], outputs: centred, where: spelt_out}
      - {op: Pow, inputs: [centred, 2.0], outputs: squares, where: spelt_out}
      - {op: ReduceMean, inputs: [squares], outputs: variance, attrs: {axes: =axes}, where: spelt_out}
      - {op: Add, inputs: [variance, 1.0e-3], outputs: floored, where: spelt_out}
      - {op: Sqrt, inputs: [floored], outputs: deviation, where: spelt_out}
      - {op: Div, inputs: [centred, deviation], outputs: unit, where: spelt_out}
      - {op: Mul, inputs: [unit, scale], outputs: scaled, where: spelt_out}
      - {op: Add, inputs: [scaled, bias], outputs: y, where: spelt_out}
  - {<<: *chain, name: openvino}
