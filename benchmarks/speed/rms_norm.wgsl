@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read> scale: array<f32>;
@group(0) @binding(2) var<storage, read_write> y: array<f32>;
@group(0) @binding(3) var<uniform> cols: u32;
var<workgroup> parts: array<f32, 64>;

@compute @workgroup_size(64)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
  let start = group.x * cols;
  var part = 0.0;
  for (var i = lane; i < cols; i += 64) { part += x[start + i] * x[start + i]; }
  parts[lane] = part;
  workgroupBarrier();
  var total = 0.0;
  for (var i = 0; i < 64; i++) { total += parts[i]; }
  let factor = inverseSqrt(total / f32(cols) + 1e-5);
  for (var i = lane; i < cols; i += 64) { y[start + i] = x[start + i] * factor * scale[i]; }
}
