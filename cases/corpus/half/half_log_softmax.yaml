op: log_softmax
sweep:
  rows: {min: 1, max: 2}
  cols: {min: 1000, max: 66000}
inputs:
  x: {shape: [rows, cols], dtype: f16}
outputs:
  y: {}
kernels:
  - &three-pass
    name: three-pass
    source: log_softmax.wgsl
    groups: [rows]
  - <<: *three-pass
    name: chunks-overlap
    defines: {CHUNKS_OVERLAP: true}
    expect: fail
    note: "indexing: the logit between two chunks of 16,384 counts twice"
  - <<: *three-pass
    name: short-index
    defines: {SHORT_INDEX: true}
    expect: fail
    note: "threshold: the total's index wraps at 16 bits"
  - <<: *three-pass
    name: short-ln2
    defines: {SHORT_LN2: true}
    expect: fail
    note: "formula: ln 2 is 0.69, which is 0.45% low"
  - <<: *three-pass
    name: half-logarithm
    defines: {HALF_LOGARITHM: true}
    expect: fail
    note: "overflow: the total is narrowed to f16 for its logarithm, and a flat row passes 65,504"
  - <<: *three-pass
    name: half-totals
    defines: {HALF_TOTALS: true}
    expect: fail
    note: "precision: each lane keeps its total in f16"
