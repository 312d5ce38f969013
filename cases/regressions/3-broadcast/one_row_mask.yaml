title: Flash attention with a mask that broadcasts
origin: https://github.com/openvinotoolkit/openvino/pull/30416
op: attention
sweep:
  per_batch: [0, 1]             # whether the mask has its own values along this axis
  per_head: [1, 0]
  per_query: [0, 1]
  per_key: [1, 0]
  B: [2]
  H: [3]
  Sq: {min: 1, max: 5}
  K: {min: 1, max: 100}
  D: {min: 1, max: 40}
points:
  - {B: 1, H: 2, Sq: 2, K: 2, D: 4}                   # row-per-query, heads-as-rows
  - {B: 1, H: 2, Sq: 2, K: 3, D: 4, per_query: 1}     # stride-of-queries
deep_points:
  - {H: 16, Sq: 128, K: 990, D: 128, per_batch: 1}
let:
  scale: 1 / sqrt(D)
  mask_batches: B if per_batch else 1
  mask_heads: H if per_head else 1
  mask_rows: Sq if per_query else 1
  mask_cols: K if per_key else 1
where: D <= 128                 # MAX_D in the kernels
inputs:
  q: {shape: [B, H, Sq, D]}
  k: {shape: [B, H, K, D]}
  v: {shape: [B, H, K, D]}
  attn_mask: {shape: [mask_batches, mask_heads, mask_rows, mask_cols]}
outputs:
  y: {}
kernels:
  - name: wgsl
    source: one_row_mask.wgsl
    groups: [Sq, H, B]
  - &opencl
    name: opencl
    source: one_row_mask.cl
    groups: [Sq, H, B]
    group_size: [32]
  - <<: *opencl
    name: row-per-query
    defines: {ROW_PER_QUERY: true}
    expect: fail
    note: Reads a one-row mask as if it had a row for each query.
  - <<: *opencl
    name: stride-of-queries
    defines: {STRIDE_OF_QUERIES: true}
    expect: fail
    note: A neighbour of upstream's fault. Steps between the mask's rows by the number of queries, not of keys.
  - <<: *opencl
    name: heads-as-rows
    defines: {HEADS_AS_ROWS: true}
    expect: fail
    note: A neighbour of upstream's fault. Takes the mask's number of heads for its number of rows.
runtimes:
  - {name: openvino, where: [Sq == 2, K == 2, D == 4]}
