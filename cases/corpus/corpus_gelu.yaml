op: gelu
sweep:
  n: {min: 1, max: 5000}
attrs: {approximate: tanh}
inputs:
  x: {shape: [n]}
outputs:
  y: {}
kernels:
  - &tanh
    name: tanh
    source: gelu.cl
    threads: [ceil(n / 4)]
    group_size: [16]
  - <<: *tanh
    name: by-sigmoid
    defines: {BY_SIGMOID: true}
  - <<: *tanh
    name: fast-math
    options: [-cl-fast-relaxed-math]
  - <<: *tanh
    name: tail-unwritten
    defines: {TAIL_UNWRITTEN: true}
    expect: fail
    note: "tail: a last group of under four elements is not written"
  - <<: *tanh
    name: tail-overrun
    defines: {TAIL_OVERRUN: true}
    expect: fail
    note: "overrun: a last group of under four elements is written in full"
  - <<: *tanh
    name: tanh-by-exp
    defines: {TANH_BY_EXP: true}
    expect: fail
    note: "overflow: tanh is inf / inf for large inputs"
  - <<: *tanh
    name: by-erf
    defines: {BY_ERF: true}
    expect: fail
    note: "attribute: the erf form, where the tanh form was asked for"
  - <<: *tanh
    name: crude-root
    defines: {ROOT: 0.7979f}
    expect: fail
    note: "precision: sqrt(2 / pi) has four digits"
  - <<: *tanh
    name: crude-cubic
    defines: {CUBIC: 0.04471f}
    expect: fail
    note: "precision: 0.044715 has lost its last digit"
  - <<: *tanh
    name: clamped
    defines: {CLAMPED: true}
    expect: fail
    note: "precision: the argument of tanh is held within 5"
