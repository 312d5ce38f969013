op: softmax
sweep:
  rows: {min: 1, max: 2}
  cols: {min: 1000, max: 66000}
inputs:
  x: {shape: [rows, cols], dtype: bf16}
outputs:
  y: {}
kernels:
  - &online
    name: online
    source: softmax.cl
    defines: {BF16: true}
    groups: [rows]
    group_size: [64]
  - <<: *online
    name: padding-counted
    defines: {BF16: true, PADDING_COUNTED: true}
    expect: fail
    note: "tail: zeros that pad the vocabulary to 64 count as logits"
  - <<: *online
    name: whole-vectors-when-long
    defines: {BF16: true, WHOLE_VECTORS_WHEN_LONG: true}
    expect: fail
    note: "tail: past 32,768 columns, the total leaves out the ragged last vector"
  - <<: *online
    name: lanes-not-rescaled
    defines: {BF16: true, LANES_NOT_RESCALED: true}
    expect: fail
    note: "formula: the lanes' totals are added as if they had one maximum"
  - <<: *online
    name: guarded-division
    defines: {BF16: true, GUARDED_DIVISION: true}
    expect: fail
    note: "formula: 0.02 is added to the total, which costs a peaked row 2%"
  - <<: *online
    name: half-totals
    defines: {BF16: true, HALF_TOTALS: true}
    expect: fail
    note: "precision: each lane keeps its total in bf16"
