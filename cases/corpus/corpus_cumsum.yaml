op: cumsum
sweep:
  rows: {min: 1, max: 4}
  cols: {min: 1, max: 1000}
inputs:
  x: {shape: [rows, cols]}
outputs:
  y: {}
kernels:
  - &doubling
    name: doubling
    source: scan.wgsl
    groups: [rows]
  - <<: *doubling
    name: carry-replaced
    defines: {CARRY_REPLACED: true}
    expect: fail
    note: "formula: only the last tile's sum is carried"
  - <<: *doubling
    name: read-races-write
    defines: {READ_RACES_WRITE: true}
    expect: fail
    note: "race: no barrier between a step's reads and the next one's writes"
