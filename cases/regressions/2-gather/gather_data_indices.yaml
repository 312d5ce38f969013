title: GatherBlockQuantized, with a store past the end of data_indices
origin: https://github.com/microsoft/onnxruntime/pull/26526
op: gather_block_quantized
sweep:
  storage: [i4, u4, u8]
  bits: [4, 8]
  zeros: [0, 1]                 # whether zero points are given
  indices_rank: [1, 2]
  block_size: [16]
  tables: [0]                   # above 0, data is [tables, rows, cols] and axis 1 is gathered
  last_row: [0]                 # 1: every index names the last row
  rows: {min: 1, max: 9}
  cols: {min: 1, max: 100}
  batch: {min: 1, max: 3}       # of rank-2 indices
  tokens: {min: 1, max: 5}
points:
  - {indices_rank: 2, rows: 2, cols: 16, last_row: 1}                          # wrapped-store
  - {storage: u8, zeros: 1, rows: 3, cols: 48, tokens: 4}                      # an odd number of blocks
  - {storage: u4, zeros: 1, indices_rank: 2, tables: 2, rows: 3, cols: 200, tokens: 4, block_size: 128}
deep_points:
  - {storage: u8, zeros: 1, indices_rank: 2, rows: 151936, cols: 1024, tokens: 33, block_size: 32}   # Qwen3-0.6B
  - {storage: u8, indices_rank: 2, rows: 200064, cols: 3072, tokens: 33, block_size: 128}            # Phi-4-mini
let:
  per_item: 2 if storage == u8 and bits == 4 else 1
  blocks: ceil(cols / block_size)
  zero_items: ceil(blocks / per_item)
  gather_axis: 1 if tables else 0
  quantize_axis: gather_axis + 1
  data_rank: gather_axis + 2
  output_rank: data_rank + indices_rank - 1
  is_signed: 1 if storage == i4 else 0
  default_zero: 2 ** (bits - 1) if storage == u8 else 0
  zero_pitch: zero_items * per_item
where: [storage == u8 or bits == 4, cols % per_item == 0]
inputs:
  data:
    shape: "[tables, rows, cols // per_item] if tables else [rows, cols // per_item]"
    dtype: storage
  indices:
    shape: "[tokens] if indices_rank == 1 else [batch, tokens]"
    dtype: i32
    values: {min: rows - 1 if last_row else -rows, max: rows - 1}
  scales:
    shape: "[tables, rows, blocks] if tables else [rows, blocks]"
    values: normal
  zero_points:
    shape: "[tables, rows, zero_items] if tables else [rows, zero_items]"
    dtype: storage
    where: zeros
outputs:
  y: {}
kernels:
  - &wgsl
    name: wgsl
    source: gather_data_indices.wgsl
    defines: &ranks {DATA_RANK: =data_rank, OUTPUT_RANK: =output_rank}
    args:
      p:
        count: y.size
        output_shape: [y.dim(0), y.dim(1), y.dim(2) if output_rank > 2 else 1, y.dim(3) if output_rank > 3 else 1]
    groups: [ceil(y.size / 64)]
  - &opencl
    name: opencl
    source: gather_data_indices.cl
    defines: *ranks
    args: {count: y.size, output_shape: y.shape}
    groups: [ceil(y.size / 64)]
    group_size: [64]
  - <<: *wgsl
    name: stray-store
    defines: {<<: *ranks, STRAY_STORE: true}
    note: Upstream's loop. It passes where the store is clamped or dropped; run it on Intel TGL and ADL as a probe.
  - <<: *wgsl
    name: wrapped-store
    defines: {<<: *ranks, STRAY_STORE: true, WRAP_SUBSCRIPTS: true}
    expect: fail
    note: Simulated. The stray subscript wraps around; what Intel TGL and ADL did with it is unconfirmed.
  - <<: *opencl
    name: stray-store-opencl
    defines: {<<: *ranks, STRAY_STORE: true}
    where: device.id == "opencl:oclgrind"
    expect: fail
    expect_on: [opencl:oclgrind]
    note: Upstream's loop. In OpenCL C its stray read and store are undefined behaviour, so it runs only on Oclgrind.
runtimes:
  - {name: onnxruntime, where: [storage == i4, zeros == 0, indices_rank == 2, rows == 2, cols == 16, tokens == 1]}
