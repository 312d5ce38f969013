title: Three-pass attention on a grid that the host reshapes
origin: https://github.com/microsoft/onnxruntime/pull/24228
op: attention
sweep:
  L: [65535, 3]                 # the most groups along one axis; lowered, small shapes are reshaped too
  B: {min: 1, max: 2}
  Hkv: {min: 1, max: 3}
  G: {min: 1, max: 2}           # query heads to a KV head
  S: {min: 1, max: 26}
  T: {min: 1, max: 70}
  D: {min: 1, max: 26}
points:
  - {L: 3, Hkv: 4, T: 2}        # reshaped to 2 x 2: raw-coordinates
  - {L: 3, Hkv: 5, T: 2}        # reshaped to 3 x 3: surplus-groups
  - {S: 13, T: 13, D: 4}        # tile-origin
deep_points:
  - {B: 256, Hkv: 256}          # the first grid over the real limit
  - {B: 255, Hkv: 257}          # the last one under it
  - {Hkv: 8, G: 3, S: 625, T: 625, D: 128}   # Phi-4-mini, at the first length whose 1D grid is reshaped
let:
  H: Hkv * G
  scale: 1 / sqrt(D)
  # Each pass's tiles, and the square that replaces a grid over the limit.
  score_tiles: [ceil(T / 12), ceil(S / 12), B * H]
  row_tiles: [1, S, B * H]
  mix_tiles: [ceil(D / 12), ceil(S / 12), B * H]
  score_square: "[ceil(sqrt(prod(score_tiles))), ceil(sqrt(prod(score_tiles)))]"
  row_square: "[ceil(sqrt(prod(row_tiles))), ceil(sqrt(prod(row_tiles)))]"
  mix_square: "[ceil(sqrt(prod(mix_tiles))), ceil(sqrt(prod(mix_tiles)))]"
  score_grid: "[prod(score_tiles)] if prod(score_tiles) <= L else score_square"
  row_grid: "[prod(row_tiles)] if prod(row_tiles) <= L else row_square"
  mix_grid: "[prod(mix_tiles)] if prod(mix_tiles) <= L else mix_square"
inputs:
  q: {shape: [B, H, S, D]}
  k: {shape: [B, Hkv, T, D]}
  v: {shape: [B, Hkv, T, D]}
outputs:
  y: {}
kernels:
  - &wgsl
    name: wgsl
    source: attention_dispatch.wgsl
    scratch: &scratch
      scores: {shape: [B, H, S, T]}
    passes:
      - {entry: score, groups: score_grid}
      - {entry: normalise, groups: row_grid}
      - {entry: combine, groups: mix_grid}
  - name: opencl
    source: attention_dispatch.cl
    scratch: *scratch
    passes:
      - {entry: score, groups: score_grid, group_size: [12, 12]}
      - {entry: normalise, groups: row_grid, group_size: [32]}
      - {entry: combine, groups: mix_grid, group_size: [12, 12]}
  - <<: *wgsl
    name: raw-coordinates
    defines: {RAW_COORDINATES: true}
    passes:                     # the 3D grids that the shaders were written for
      - {entry: score, groups: score_tiles if max(score_tiles) <= L else score_square}
      - {entry: normalise, groups: row_tiles if max(row_tiles) <= L else row_square}
      - {entry: combine, groups: mix_tiles if max(mix_tiles) <= L else mix_square}
    expect: fail
    note: Takes the head from the group's z, which is 0 once the grid is reshaped.
  - <<: *wgsl
    name: surplus-groups
    defines: {SURPLUS_GROUPS: true}
    expect: fail
    note: The groups that fill up the square write past the last head.
  - <<: *wgsl
    name: tile-origin
    defines: {TILE_ORIGIN: true}
    expect: fail
    note: A stand-in. Decodes a tile's row wrongly; the defect that pull 24519 fixed is not known exactly.
runtimes:
  - {name: onnxruntime, where: [L == 3, B == 1, G == 1, S == 1, T == 2, D == 1]}
