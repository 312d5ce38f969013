// A workgroup for each query. It takes the keys in tiles of LANES, with a running maximum and total.
#define LANES 32u
#define MAX_D 128u
#include "../reduce.wgsl"

struct Params {
  H: u32, Sq: u32, K: u32, D: u32, scale: f32,
  mask_batches: u32, mask_heads: u32, mask_rows: u32, mask_cols: u32,
}

@group(0) @binding(0) var<storage, read> q: array<f32>;
@group(0) @binding(1) var<storage, read> k: array<f32>;
@group(0) @binding(2) var<storage, read> v: array<f32>;
@group(0) @binding(3) var<storage, read> attn_mask: array<u32>;  // as bits: WGSL may assume that no float is infinite
@group(0) @binding(4) var<storage, read_write> y: array<f32>;
@group(0) @binding(5) var<uniform> p: Params;

var<workgroup> weights: array<f32, LANES>;
var<workgroup> sums: array<f32, MAX_D>;

const LOWEST = -0x1.fffffep+127f;
const MINUS_INFINITY = 0xff800000u;

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
  let head = group.z * p.H + group.y;
  let row = (head * p.Sq + group.x) * p.D;
  let mask_head = group.z % p.mask_batches * p.mask_heads + group.y % p.mask_heads;
  let mask_row = (mask_head * p.mask_rows + group.x % p.mask_rows) * p.mask_cols;

  var top = LOWEST;
  var total = 0.0;
  for (var d = lane; d < p.D; d += LANES) { sums[d] = 0.0; }
  for (var first = 0u; first < p.K; first += LANES) {
    let j = first + lane;
    let bias = attn_mask[mask_row + j % p.mask_cols];
    let visible = j < p.K && bias != MINUS_INFINITY;
    var score = LOWEST;
    if (visible) {
      var dot = 0.0;
      for (var d = 0u; d < p.D; d++) { dot += q[row + d] * k[(head * p.K + j) * p.D + d]; }
      score = dot * p.scale + bitcast<f32>(bias);
    }
    let new_top = max(top, reduce(lane, score, true));
    let shrink = exp(top - new_top);
    top = new_top;
    weights[lane] = select(0.0, exp(score - top), visible);
    total = total * shrink + reduce(lane, weights[lane], false);
    for (var d = lane; d < p.D; d += LANES) {
      var sum = sums[d] * shrink;
      for (var n = 0u; n < min(LANES, p.K - first); n++) { sum += weights[n] * v[(head * p.K + first + n) * p.D + d]; }
      sums[d] = sum;
    }
  }
  for (var d = lane; d < p.D; d += LANES) { y[row + d] = sums[d] / select(total, 1.0, total == 0.0); }
}
