op: attention
sweep:
  KV: {min: 1, max: 2}
  share: {min: 1, max: 4}
  S: {min: 1, max: 320}
let:
  H: KV * share
  T: S
  D: 64
where: H * S <= 640
attrs: {is_causal: true}
inputs:
  q: {shape: [1, H, S, D], dtype: bf16}
  k: {shape: [1, KV, T, D], dtype: bf16}
  v: {shape: [1, KV, T, D], dtype: bf16}
outputs:
  y: {}
kernels:
  - &flash
    name: flash
    source: flash.cl
    defines: {BF16: true, CAUSAL: true}
    groups: [S, H]
    group_size: [1]
  - <<: *flash
    name: finite-mask
    defines: {BF16: true, CAUSAL: true, FINITE_MASK: true}
    expect: fail
    note: "mask: hidden keys get -10,000 added, which a high score outweighs"
  - <<: *flash
    name: half-positions
    defines: {BF16: true, CAUSAL: true, HALF_POSITIONS: true}
    expect: fail
    note: "mask: positions are compared in bf16, so past 256 a query can see the next keys"
  - <<: *flash
    name: window-left-on
    defines: {BF16: true, CAUSAL: true, WINDOW_LEFT_ON: true}
    expect: fail
    note: "mask: a sliding window hides keys 256 or more back"
  - <<: *flash
    name: tile-taken-as-visible
    defines: {BF16: true, CAUSAL: true, TILE_TAKEN_AS_VISIBLE: true}
    expect: fail
    note: "mask: a tile goes unmasked one query too early"
