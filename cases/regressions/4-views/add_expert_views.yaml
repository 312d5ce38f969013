title: ADD on two experts' views of one buffer
origin: https://github.com/ggml-org/llama.cpp/pull/16810
op: add
sweep:
  E: {min: 2, max: 7}           # the buffer is [N, E, C], and view e is [:, e, :]
  N: {min: 1, max: 5}
  C: {min: 1, max: 300}
points:
  - {E: 2, N: 2, C: 4}          # dense-operand
  - {C: 1024, N: 5, E: 4}       # upstream's tests
  - {C: 80, N: 3, E: 6}
  - {C: 80, N: 3, E: 7}
deep_points:
  - {C: 2048, N: 512, E: 8}
inputs:
  a:
    shape: [N, C]
    layout: {buffer: experts, offset: (E - 2) * C, strides: [E * C, 1]}
  b:
    shape: [N, C]
    layout: {buffer: experts, offset: (E - 1) * C, strides: [E * C, 1]}
outputs:
  y: {}
kernels:
  - &wgsl
    name: wgsl
    source: add_expert_views.wgsl
    args:
      p: &views {a_offset: a.offset, a_pitch: a.stride(0), b_offset: b.offset, b_pitch: b.stride(0)}
    groups: [ceil(y.size / 64)]
  - name: opencl
    source: add_expert_views.cl
    args: *views
    groups: [ceil(y.size / 64)]
    group_size: [64]
  - <<: *wgsl
    name: dense-operand
    defines: {DENSE_OPERAND: true}
    expect: fail
    note: Reads its first operand as if it were dense.
runtimes:
  - {name: ggml, where: C == 80}
