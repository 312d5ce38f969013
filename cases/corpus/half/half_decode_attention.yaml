op: attention
sweep:
  S: {min: 1, max: 2}
  T: {min: 1, max: 32768}
let:
  D: 64
  spans: ceil(T / 512)
inputs:
  q: {shape: [1, 1, S, D], dtype: f16}
  k: {shape: [1, 1, T, D], dtype: f16}
  v: {shape: [1, 1, T, D], dtype: f16}
outputs:
  y: {}
kernels:
  - &spans
    name: spans
    source: flash_decode.cl
    scratch:
      tops: {shape: [S, spans], dtype: f32}
      totals: {shape: [S, spans], dtype: f32}
      mixes: {shape: [S, spans, D], dtype: f32}
    group_size: [1]
    passes:
      - {entry: attend, groups: [spans, S]}
      - {entry: merge, groups: [D, S]}
  - <<: *spans
    name: spans-overlap
    defines: {SPANS_OVERLAP: true}
    expect: fail
    note: "indexing: each span of 512 keys also takes the first key of the next"
  - <<: *spans
    name: newest-key-lost
    defines: {NEWEST_KEY_LOST: true}
    expect: fail
    note: "tail: past 8,192 keys, the last one is left out"
  - <<: *spans
    name: at-most-32-spans
    defines: {AT_MOST_32_SPANS: true}
    expect: fail
    note: "threshold: the merge stops at 32 spans, or 16,384 keys"
  - <<: *spans
    name: spans-not-rescaled
    defines: {SPANS_NOT_RESCALED: true}
    expect: fail
    note: "formula: spans are merged as if they had one maximum"
  - <<: *spans
    name: scale-off
    defines: {SCALE_OFF: true}
    expect: fail
    note: "formula: the scale is 1 / sqrt(D - 1), which is 0.8% high"
  - <<: *spans
    name: half-raw-scores
    defines: {HALF_RAW_SCORES: true}
    expect: fail
    note: "overflow: scores are narrowed to f16 before they are scaled"
  - <<: *spans
    name: half-mixes
    defines: {HALF_MIXES: true}
    expect: fail
    note: "overflow: a span's weighted sum is stored in f16 before the division"
  - <<: *spans
    name: half-total
    defines: {HALF_TOTAL: true}
    expect: fail
    note: "precision: a span's total weight is summed in f16"
