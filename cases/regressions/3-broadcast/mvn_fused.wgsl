// A workgroup for each row. mode: 0 puts eps inside the root, 1 outside it, and 2 only centres.
#define LANES 64u
#include "../reduce.wgsl"

struct Params { T: u32, C: u32, operand_batches: u32, operand_tokens: u32, mode: u32, eps: f32 }

@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read> operand: array<f32>;
@group(0) @binding(2) var<storage, read_write> y: array<f32>;
@group(0) @binding(3) var<uniform> p: Params;

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
  let row = (group.y * p.T + group.x) * p.C;
  let operand_row = (group.y % p.operand_batches * p.operand_tokens + group.x % p.operand_tokens) * p.C;

  var sum = 0.0;
  for (var c = lane; c < p.C; c += LANES) { sum += x[row + c]; }
  let mean = reduce(lane, sum, false) / f32(p.C);
  var squares = 0.0;
  for (var c = lane; c < p.C; c += LANES) { squares += (x[row + c] - mean) * (x[row + c] - mean); }
  let variance = reduce(lane, squares, false) / f32(p.C);
  var divisor = 1.0;
  if (p.mode == 0u) { divisor = sqrt(variance + p.eps); }
  if (p.mode == 1u) { divisor = sqrt(variance) + p.eps; }
  for (var c = lane; c < p.C; c += LANES) { y[row + c] = (x[row + c] - mean) / divisor * operand[operand_row + c]; }
}
