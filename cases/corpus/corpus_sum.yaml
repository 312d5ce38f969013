op: reduce_sum
sweep:
  rows: {min: 1, max: 4}
  cols: {min: 1, max: 70000}
attrs: {axes: [-1]}
inputs:
  data: {shape: [rows, cols]}
outputs:
  y: {}
kernels:
  - &atomic
    name: atomic
    source: sum.cl
    threads: [ceil(cols / 256), rows]
    zeroed: [y]
  - <<: *atomic
    name: kahan
    defines: {KAHAN: true}
  - <<: *atomic
    name: lost-term
    defines: {LOST_TERM: true}
    expect: fail
    note: "threshold: term 4,096 is left out"
  - <<: *atomic
    name: short-index
    defines: {SHORT_INDEX: true}
    expect: fail
    note: "threshold: the index wraps at 16 bits"
  - <<: *atomic
    name: not-atomic
    defines: {NOT_ATOMIC: true}
    expect: fail
    note: "race: partial sums are added with a plain +="
  - &subgroups
    name: subgroups
    source: subgroup_sum.wgsl
    groups: [rows]
  - <<: *subgroups
    name: waves-of-64
    defines: {WAVES_OF_64: true}
    expect: fail
    note: "lanes: a subgroup is taken to have 64 invocations"
