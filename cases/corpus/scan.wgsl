// Running sums of a row, 32 columns at a time, by Hillis and Steele's doubling.
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> cols: u32;
var<workgroup> sums: array<f32, 32>;

@compute @workgroup_size(32)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
  var carry = 0.0;
  for (var first = 0u; first < cols; first += 32u) {
    let i = group.x * cols + first + lane;
    let inside = first + lane < cols;
    var total = 0.0;
    if (inside) { total = x[i]; }
    for (var reach = 1u; reach < 32u; reach *= 2u) {
      sums[lane] = total;
      workgroupBarrier();
      if (lane >= reach) { total += sums[lane - reach]; }
#ifndef READ_RACES_WRITE
      workgroupBarrier();
#endif
    }
    sums[lane] = total;
    if (inside) { y[i] = carry + total; }
    workgroupBarrier();
#ifdef CARRY_REPLACED
    carry = sums[31];
#else
    carry += sums[31];
#endif
    workgroupBarrier();
  }
}
