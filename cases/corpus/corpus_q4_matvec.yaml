op: mul_mat
sweep:
  N: {min: 1, max: 20}
  K: {min: 32, max: 1024, multiple_of: 32}
inputs:
  weights: {shape: [N, K], dtype: q4_0}
  x: {shape: [1, K]}
outputs:
  y: {}
kernels:
  - &offset-last
    name: offset-last
    source: q4_matvec.cl
    threads: [N]
  - <<: *offset-last
    name: nibbles-adjacent
    defines: {NIBBLES_ADJACENT: true}
    expect: fail
    note: "quantisation: a byte's two codes are taken for neighbours"
  - <<: *offset-last
    name: paired-scales
    defines: {PAIRED_SCALES: true}
    expect: fail
    note: "quantisation: every second block takes the scale before it"
