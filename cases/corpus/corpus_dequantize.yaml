op: dequantize_linear
sweep:
  rows: {min: 1, max: 9}
  cols: {min: 1, max: 500}
  block_size: {min: 16, max: 64, multiple_of: 16}
inputs:
  x: {shape: [rows, cols], dtype: u8}
  x_scale: {shape: [rows, ceil(cols / block_size)]}
  x_zero_point: {shape: [rows, ceil(cols / block_size)], dtype: u8}
outputs:
  y: {}
kernels:
  - &blocked
    name: blocked
    source: dequantize.wgsl
    threads: [cols, rows]
  - <<: *blocked
    name: unsigned
    defines: {UNSIGNED: true}
    expect: fail
    note: "quantisation: the zero point is subtracted in unsigned arithmetic"
  - <<: *blocked
    name: zero-point-lane
    defines: {ZERO_POINT_LANE: true}
    expect: fail
    note: "quantisation: the zero point's byte is chosen by the element's index"
  - <<: *blocked
    name: seven-bits
    defines: {SEVEN_BITS: true}
    expect: fail
    note: "quantisation: the top bit of each code is masked off"
  - <<: *blocked
    name: blocks-cross-rows
    defines: {BLOCKS_CROSS_ROWS: true}
    expect: fail
    note: "quantisation: blocks are counted along the flat index"
