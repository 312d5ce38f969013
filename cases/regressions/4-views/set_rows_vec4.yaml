title: SET_ROWS in place, an element or four to a thread
origin: https://github.com/ggml-org/llama.cpp/pull/16810
op: set_rows
sweep:
  C: [4, 1, 3, 31, 33, 256]
  pad: [0, 2, 4]                # between the rows of src
  E: [f32, f16]
  I: [i64, i32]
  start: [0]                    # the offset of src
  B: [2]
  A: [6]
  M2: [2]                       # the index lists repeat with these periods along B and A
  M1: [3]
  R: [7]                        # rows in dst
  N: [5]                        # rows written
points:
  - {start: 2}
  - {start: 4, M2: 1, M1: 1, N: 7}
  - {B: 1, A: 1, M2: 1, M1: 1, R: 1, N: 1}
deep_points:
  - {C: 1024, E: f16, B: 1, A: 1, M2: 1, M1: 1, R: 4096, N: 512}    # a prompt goes into a KV cache
let:
  src_pitch: C + pad
  dst_pitch: C + 2 * pad
  aligned: C % 4 == 0 and pad % 4 == 0 and start % 4 == 0
inputs:
  dst:
    shape: [B, A, R, C]
    dtype: E
    layout: {strides: [A * R * dst_pitch, R * dst_pitch, dst_pitch, 1]}
    values: normal
  src:
    shape: [B, A, N, C]
    layout: {offset: start, strides: [A * N * src_pitch, N * src_pitch, src_pitch, 1]}
    values: normal
  indices: {shape: [M2, M1, N], dtype: I}
outputs:
  result: {into: dst}
kernels:
  - &wgsl
    name: wgsl
    source: set_rows_vec4.wgsl
    defines: {HALF: =E == f16}
    args:
      p: {src_offset: src.offset, index_words: indices.itemsize // 4}
    groups: [ceil(src.size / 64)]
  - &wgsl-vec4
    <<: *wgsl
    name: wgsl-vec4
    defines: {HALF: =E == f16, VEC4: true}
    groups: [ceil(src.size / 256)]
    where: aligned
  - &opencl
    name: opencl
    source: set_rows_vec4.cl
    defines: {HALF: =E == f16}
    args: {src_offset: src.offset, index_words: indices.itemsize // 4}
    groups: [ceil(src.size / 64)]
    group_size: [64]
  - <<: *opencl
    name: opencl-vec4
    defines: {HALF: =E == f16, VEC4: true}
    groups: [ceil(src.size / 256)]
    where: aligned
  - <<: *wgsl-vec4
    name: unaligned-vec4
    where: C % 4 == 0
    expect: fail
    note: A hazard of upstream's change, not a reported bug. Picks the vector variant by the row length alone.
runtimes:
  - {name: ggml, where: start == 0}
