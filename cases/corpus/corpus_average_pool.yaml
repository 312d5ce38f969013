op: average_pool
sweep:
  channels: {min: 1, max: 4}
  width: {min: 5, max: 100}
  window: {min: 1, max: 5}
  stride: {min: 1, max: 3}
  pad: {min: 0, max: 2}
let:
  kernel_shape: [window]
  strides: [stride]
  pads: [pad, pad]
where: pad < window
attrs: {ceil_mode: true, count_include_pad: true}
inputs:
  x: {shape: [1, channels, width]}
outputs:
  y: {}
kernels:
  - &clipped
    name: clipped
    source: average_pool.cl
    threads: [y.dim(2), channels]
  - <<: *clipped
    name: whole-window
    defines: {WHOLE_WINDOW: true}
    expect: fail
    note: "attribute: what ceil mode adds past the padding is counted"
