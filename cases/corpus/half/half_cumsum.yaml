op: cumsum
sweep:
  rows: {min: 1, max: 2}
  cols: {min: 1, max: 32768}
let:
  tiles: ceil(cols / 256)
inputs:
  x: {shape: [rows, cols], dtype: f16}
outputs:
  y: {}
kernels:
  - &tiles
    name: tiles
    source: cumsum.cl
    scratch:
      sums: {shape: [rows, tiles], dtype: f32}
    groups: [tiles, rows]
    group_size: [1]
    passes:
      - {entry: add_tile}
      - {entry: scan}
  - <<: *tiles
    name: exclusive-tile-sums
    defines: {EXCLUSIVE_TILE_SUMS: true}
    expect: fail
    note: "tail: a tile's sum leaves out its last term"
  - <<: *tiles
    name: short-lookback
    defines: {SHORT_LOOKBACK: true}
    expect: fail
    note: "threshold: only the 32 tiles before are carried, or 8,192 terms"
  - <<: *tiles
    name: half-carry
    defines: {HALF_CARRY: true}
    expect: fail
    note: "precision: the carry between tiles is kept in f16"
