op: matmul
sweep:
  M: {min: 1, max: 9}
  N: {min: 1, max: 9}
  K: {min: 256, max: 16384}
inputs:
  a: {shape: [M, K], dtype: f16}
  b: {shape: [K, N], dtype: f16}
outputs:
  c: {}
kernels:
  - &tiled
    name: tiled
    source: tiled_matmul.wgsl
    threads: [N, M]
  - <<: *tiled
    name: whole-tiles-when-long
    defines: {WHOLE_TILES_WHEN_LONG: true}
    expect: fail
    note: "tail: past K = 4,096, the ragged last tile is left out"
  - <<: *tiled
    name: edge-off-by-one
    defines: {EDGE_OFF_BY_ONE: true}
    expect: fail
    note: "tail: a ragged tile repeats the last term once"
  - <<: *tiled
    name: tile-index-wraps
    defines: {TILE_INDEX_WRAPS: true}
    expect: fail
    note: "threshold: the tile index has 8 bits, so K wraps at 8,192"
  - <<: *tiled
    name: stale-panel-tile
    defines: {STALE_PANEL_TILE: true}
    expect: fail
    note: "indexing: each later panel of 4,096 starts with the tile of b before it"
  - <<: *tiled
    name: half-products
    defines: {HALF_PRODUCTS: true}
    expect: fail
    note: "overflow: each product is taken in f16"
  - <<: *tiled
    name: half-total
    defines: {HALF_TOTAL: true}
    expect: fail
    note: "precision: the sum is kept in f16"
