title: No runtime has this op, so it checks OpenCL's own function
op: rsqrt
sweep:
  n: {min: 1, max: 70000}
inputs:
  x: {shape: [n]}
outputs:
  y: {}
kernels:
  - {source: rsqrt.cl, threads: [n]}
