op: matmul
sweep:
  M: {min: 1, max: 20}
  K: {min: 1, max: 8192}
inputs:
  a: {shape: [M, K], dtype: f16}
  b: {shape: [K], dtype: f16}
outputs:
  c: {}
kernels:
  - &blocked
    name: blocked
    source: half_matvec.cl
    threads: [M]
  - <<: *blocked
    name: half-products
    defines: {HALF_PRODUCTS: true}
    expect: fail
    note: "precision: each product is rounded to f16"
  - <<: *blocked
    name: half-blocks
    defines: {HALF_BLOCKS: true}
    expect: fail
    note: "precision: sums of 128 terms are added up in f16"
