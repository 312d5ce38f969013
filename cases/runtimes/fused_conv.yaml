title: Pad, Conv, a residual and an activation, which an optimiser may fuse
op: chains.py:conv_chain
sweep:
  height: {min: 1, max: 9}
  width: {min: 1, max: 40}
  channels: {min: 1, max: 40}
  border: {min: 0, max: 1}
  kernel: [dense, pointwise, depthwise]
  activation: [relu, leaky_relu, hard_sigmoid, clip, silu, gelu]
  added: [bias, skip, both]
let:
  K: 1 if kernel == 'pointwise' else 3
  group: channels if kernel == 'depthwise' else 1
inputs:
  x: {shape: [2, channels, height + K - 1, width + K - 1]}
  w: {shape: [channels, channels // group, K, K]}
  b: {shape: [channels], where: added != 'skip'}
  skip: {shape: [2, channels, height + border, width + border], where: added != 'bias'}
outputs:
  y: {}
runtimes:
  - &chain
    name: onnxruntime
    constants: [w, b]
    nodes:
      - {op: Pad, inputs: [x, "[0, 0, border, 0, 0, 0, 0, border]"], outputs: padded}
      - {op: Conv, inputs: [padded, w, b], outputs: sum, attrs: {group: =group}, where: added == 'bias'}
      - {op: Conv, inputs: [padded, w], outputs: convolved, attrs: {group: =group}, where: added == 'skip'}
      - {op: Conv, inputs: [padded, w, b], outputs: convolved, attrs: {group: =group}, where: added == 'both'}
      - {op: Add, inputs: [convolved, skip], outputs: sum, where: added != 'bias'}
      - {op: Relu, inputs: [sum], outputs: y, where: activation == 'relu'}
      - {op: LeakyRelu, inputs: [sum], outputs: y, attrs: {alpha: 0.25}, where: activation == 'leaky_relu'}
      - {op: HardSigmoid, inputs: [sum], outputs: y, attrs: {alpha: 0.125, beta: 0.25}, where: activation == 'hard_sigmoid'}
      - {op: Clip, inputs: [sum, -1.0, 6.0], outputs: y, where: activation == 'clip'}
      - {op: Sigmoid, inputs: [sum], outputs: gate, where: activation == 'silu'}
      - {op: Mul, inputs: [sum, gate], outputs: y, where: activation == 'silu'}
      - {op: Gelu, inputs: [sum], outputs: y, where: activation == 'gelu'}
  - {<<: *chain, name: openvino}
