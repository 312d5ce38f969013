op: transpose
sweep:
  rows: {min: 1, max: 100}
  cols: {min: 1, max: 100}
inputs:
  data: {shape: [rows, cols]}
outputs:
  y: {}
kernels:
  - &tiled
    name: tiled
    source: transpose.cl
    threads: [cols, rows]
    group_size: [8, 8]
  - <<: *tiled
    name: old-pitch
    defines: {OLD_PITCH: true}
    expect: fail
    note: "swapped: the output has the input's row length"
  - <<: *tiled
    name: tile-not-turned
    defines: {TILE_NOT_TURNED: true}
    expect: fail
    note: "swapped: whole tiles are moved but not turned, so outputs are permuted"
  - <<: *tiled
    name: no-barrier
    defines: {NO_BARRIER: true}
    expect: fail
    note: "race: the tile is read before it is full"
