op: conv
sweep:
  C: {min: 1, max: 8}
  H: {min: 1, max: 12}
  W: {min: 1, max: 40}
  KH: {min: 1, max: 5}
  KW: {min: 1, max: 5}
  stride: {min: 1, max: 3}
let:
  strides: [stride, stride]
attrs: {auto_pad: SAME_UPPER}
inputs:
  x: {shape: [1, C, H, W]}
  w: {shape: [1, C, KH, KW]}
outputs:
  y: {}
kernels:
  - &direct
    name: direct
    source: conv.wgsl
    threads: [y.dim(3), y.dim(2)]
  - <<: *direct
    name: split-by-height
    defines: {SPLIT_BY_HEIGHT: true}
    expect: fail
    note: "swapped: the window's index is split by its height, not its width"
  - <<: *direct
    name: padding-ignores-stride
    defines: {PADDING_IGNORES_STRIDE: true}
    expect: fail
    note: "attribute: SAME padding is worked out as for stride 1"
  - <<: *direct
    name: odd-channel-lost
    defines: {ODD_CHANNEL_LOST: true}
    expect: fail
    note: "tail: with 5 or 7 channels, the last is left out"
