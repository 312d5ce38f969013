op: rotary_embedding
sweep:
  tokens: {min: 1, max: 20}
  size: {min: 2, max: 128, multiple_of: 2}
inputs:
  x: {shape: [1, 1, tokens, size]}
  cos_cache: {shape: [1, tokens, size // 2]}
  sin_cache: {shape: [1, tokens, size // 2]}
outputs:
  y: {into: x}
kernels:
  - &in-place
    name: in-place
    source: rotary.cl
    threads: [size // 2, tokens]
  - <<: *in-place
    name: reloaded
    defines: {RELOADED: true}
    expect: fail
    note: "aliasing: a value is read again after it was overwritten"
