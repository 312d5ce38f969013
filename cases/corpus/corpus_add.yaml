op: add
sweep:
  batch: {min: 1, max: 3}
  rows: {min: 1, max: 9}
  cols: {min: 1, max: 200}
  broadcast: {min: 0, max: 7}  # a bit for each axis on which b is 1
inputs:
  a: {shape: [batch, rows, cols], layout: any}
  b:
    shape: [1 if broadcast // 4 else batch, 1 if broadcast // 2 % 2 else rows, 1 if broadcast % 2 else cols]
    layout: any
outputs:
  y: {layout: any}
kernels:
  - &strided
    name: strided
    source: add.wgsl
    args:
      p:
        shape: a.shape
        b_shape: b.shape
        in_a: {strides: a.strides, start: a.offset}
        in_b: {strides: b.strides, start: b.offset}
        in_y: {strides: y.strides, start: y.offset}
    threads: [cols, rows, batch]
  - <<: *strided
    name: batch-not-broadcast
    defines: {BATCH_NOT_BROADCAST: true}
    expect: fail
    note: "broadcast: a b that the batch shares is indexed by batch"
  - <<: *strided
    name: flat-modulo
    defines: {FLAT_MODULO: true}
    expect: fail
    note: "broadcast: the flat index is wrapped, which suits only leading axes"
  - <<: *strided
    name: shared-offset
    defines: {SHARED_OFFSET: true}
    expect: fail
    note: "view: b is read at a's offset"
  - <<: *strided
    name: unit-step
    defines: {UNIT_STEP: true}
    expect: fail
    note: "view: the last axis is taken to be contiguous"
  - <<: *strided
    name: input-as-scratch
    defines: {INPUT_AS_SCRATCH: true}
    expect: fail
    note: "aliasing: the result is also left in an input"
