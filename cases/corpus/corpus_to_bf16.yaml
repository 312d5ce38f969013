op: cast
sweep:
  n: {min: 1, max: 1000}
attrs: {to: bf16}
inputs:
  x: {shape: [n]}
outputs:
  y: {dtype: bf16}
kernels:
  - &nearest
    name: nearest
    source: to_bf16.cl
    threads: [n]
  - <<: *nearest
    name: truncated
    defines: {TRUNCATED: true}
    expect: fail
    note: "precision: the low bits are dropped, not rounded"
