title: Rows that are not contiguous. There are few checks, as each abort costs a process
op: rms_norm
inputs:
  x: {shape: [3, 33], layout: any, values: normal}
outputs:
  y: {}
runtimes: [ggml]
