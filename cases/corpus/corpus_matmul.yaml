op: matmul
sweep:
  B: {min: 1, max: 3}
  M: {min: 1, max: 40}
  N: {min: 1, max: 40}
  K: {min: 1, max: 300}
inputs:
  a: {shape: [B, M, K], layout: rows}
  b: {shape: [B, K, N], layout: rows}
outputs:
  c: {layout: rows}
kernels:
  - &tiled
    name: tiled
    source: tiled_matmul.wgsl
    args:
      p:
        in_a: {start: a.offset, batch: a.stride(0), pitch: a.stride(1)}
        in_b: {start: b.offset, batch: b.stride(0), pitch: b.stride(1)}
        in_c: {start: c.offset, batch: c.stride(0), pitch: c.stride(1)}
    threads: [N, M, B]
  - <<: *tiled
    name: whole-tiles
    defines: {WHOLE_TILES: true}
    expect: fail
    note: "tail: K is rounded down to whole tiles"
  - <<: *tiled
    name: rows-unguarded
    defines: {ROWS_UNGUARDED: true}
    expect: fail
    note: "overrun: whole tiles are stored past the last row"
  - <<: *tiled
    name: padding-times-zero
    defines: {PADDING_TIMES_ZERO: true}
    expect: fail
    note: "uninitialised: what lies past a row is multiplied by 0"
  - <<: *tiled
    name: batch-from-rows
    defines: {BATCH_FROM_ROWS: true}
    expect: fail
    note: "view: the batch stride is rebuilt from the row count"
  - <<: *tiled
    name: tile-overwritten
    defines: {TILE_OVERWRITTEN: true}
    expect: fail
    note: "race: no barrier before the next tile is loaded"
  - &backwards
    name: backwards
    source: matmul.cl
    args:
      in_a: [a.offset, a.stride(0), a.stride(1), 0]
      in_b: [b.offset, b.stride(0), b.stride(1), 0]
      in_c: [c.offset, c.stride(0), c.stride(1), 0]
    threads: [N, M, B]
  - <<: *backwards
    name: first-batch
    defines: {FIRST_BATCH: true}
    expect: fail
    note: "indexing: every batch takes the first b"
  - <<: *backwards
    name: half-total
    defines: {HALF_TOTAL: true}
    expect: fail
    note: "precision: the sum is kept in f16"
  - <<: *backwards
    name: tf32-operands
    defines: {KEPT_BITS: 10}
    expect: fail
    note: "precision: operands are cut to 10 bits, undeclared"
  - <<: *backwards
    name: 16-bit-operands
    defines: {KEPT_BITS: 16}
    expect: fail
    note: "precision: operands are cut to 16 bits, as a split into two bf16 does"
  - <<: *backwards
    name: split-k
    defines: {SPLIT: 4}
    threads: [N * 4, M, B]
    zeroed: [c]
  - <<: *backwards
    name: share-rounded-down
    defines: {SPLIT: 4, SHARE_ROUNDED_DOWN: true}
    threads: [N * 4, M, B]
    zeroed: [c]
    expect: fail
    note: "tail: split-K drops the remainder of K"
  - <<: *backwards
    name: not-cleared
    defines: {SPLIT: 4}
    threads: [N * 4, M, B]
    expect: fail
    note: "uninitialised: split-K adds to an output that nobody cleared"
