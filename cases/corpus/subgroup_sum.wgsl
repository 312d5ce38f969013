// Row sums: each subgroup adds up its own share, and the first invocation adds up the shares.
enable subgroups;
@group(0) @binding(0) var<storage, read> data: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> cols: u32;
var<workgroup> shares: array<f32, 64>;

@compute @workgroup_size(64)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32,
        @builtin(subgroup_invocation_id) member: u32) {
  var total = 0.0;
  for (var i = lane; i < cols; i += 64u) { total += data[group.x * cols + i]; }
  let share = subgroupAdd(total);
#ifdef WAVES_OF_64
  if (lane % 64u == 0u) { shares[lane] = share; }
#else
  if (member == 0u) { shares[lane] = share; }
#endif
  workgroupBarrier();
  if (lane > 0u) { return; }
  var sum = 0.0;
  for (var i = 0u; i < 64u; i++) { sum += shares[i]; }
  y[group.x] = sum;
}
