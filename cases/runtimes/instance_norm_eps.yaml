title: Two epsilons in one process
op: instance_norm
sweep:
  eps: [1.0e-5, 1.0]            # in this order; a runtime must not reuse the first one's shader
inputs:
  x: {shape: [1, 1, 2], values: normal}
  scale: {shape: [1], values: normal}
  bias: {shape: [1], values: normal}
outputs:
  y: {}
runtimes: [onnxruntime]
