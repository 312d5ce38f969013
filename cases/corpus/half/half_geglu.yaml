op: geglu
sweep:
  n: {min: 1, max: 16384}
attrs: {approximate: tanh}
inputs:
  gate: {shape: [n], dtype: f16}
  up: {shape: [n], dtype: f16}
outputs:
  y: {}
kernels:
  - &sigmoid
    name: sigmoid
    source: geglu.cl
    groups: [n]
    group_size: [1]
  - <<: *sigmoid
    name: early-saturation
    defines: {EARLY_SATURATION: true}
    expect: fail
    note: "formula: tanh's argument is capped at 2.9, so large gates are 0.3% low"
  - <<: *sigmoid
    name: half-exponential
    defines: {HALF_EXPONENTIAL: true}
    expect: fail
    note: "overflow: e / (e + 1) is taken with e in f16"
  - <<: *sigmoid
    name: half-product-first
    defines: {HALF_PRODUCT_FIRST: true}
    expect: fail
    note: "overflow: gate times up is narrowed to f16 before the sigmoid shrinks it"
