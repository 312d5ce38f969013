// `append` builds the present K and V. `attend` takes a workgroup for each query, with its scores in workgroup memory.
#define LANES 32u
#define MAX_KEYS 2048u
#include "../reduce.wgsl"

struct Params {
  H: u32, Hkv: u32, Sq: u32, P: u32, T: u32, D: u32, Dv: u32, merged: u32, causal: u32,
  mask: u32,  // 0 for none, 1 for one that is added, 2 for booleans
  mask_rank: u32,
  mode: u32,  // the stage of the scores that goes to qk
  scale: f32, softcap: f32,
}

@group(0) @binding(0) var<storage, read> q: array<f32>;
@group(0) @binding(1) var<storage, read> k: array<f32>;
@group(0) @binding(2) var<storage, read> v: array<f32>;
@group(0) @binding(3) var<storage, read> past_key: array<f32>;
@group(0) @binding(4) var<storage, read> past_value: array<f32>;
@group(0) @binding(5) var<storage, read_write> present_key: array<f32>;
@group(0) @binding(6) var<storage, read_write> present_value: array<f32>;
@group(0) @binding(7) var<storage, read_write> y: array<f32>;
@group(0) @binding(8) var<uniform> p: Params;
// WGSL may assume that no float is infinite, so what can hold -inf is kept as bits.
@group(0) @binding(9) var<storage, read> attn_mask: array<u32>;
@group(0) @binding(10) var<storage, read_write> qk: array<u32>;
var<workgroup> scores: array<u32, MAX_KEYS>;

const HIDDEN = 0xff800000u;

// The number of a row of q, k, v or y: [B, S, H, D] if merged, else [B, H, S, D].
fn row_of(b: u32, h: u32, s: u32, heads: u32, size: u32) -> u32 {
  return select((b * heads + h) * size + s, (b * size + s) * heads + h, p.merged == 1u);
}

fn bias(at: u32) -> u32 {
  if (p.mask == 1u) { return attn_mask[at]; }
  if (p.mask == 2u && extractBits(attn_mask[at / 4u], at % 4u * 8u, 8u) == 0u) { return HIDDEN; }
  return 0u;
}

// Some drivers' tanh overflows to NaN far from 0.
fn cap(score: f32) -> f32 {
  if (p.softcap > 0.0) { return p.softcap * tanh(clamp(score / p.softcap, -15.0, 15.0)); }
  return score;
}

@compute @workgroup_size(LANES)
fn append(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
  let head = group.z * p.Hkv + group.y;
  let row = head * p.T + group.x;
  if (group.x < p.P) {
    let past = head * p.P + group.x;
    for (var d = lane; d < p.D; d += LANES) { present_key[row * p.D + d] = past_key[past * p.D + d]; }
    for (var d = lane; d < p.Dv; d += LANES) { present_value[row * p.Dv + d] = past_value[past * p.Dv + d]; }
  } else {
    let fresh = row_of(group.z, group.y, group.x - p.P, p.Hkv, p.T - p.P);
    for (var d = lane; d < p.D; d += LANES) { present_key[row * p.D + d] = k[fresh * p.D + d]; }
    for (var d = lane; d < p.Dv; d += LANES) { present_value[row * p.Dv + d] = v[fresh * p.Dv + d]; }
  }
}

@compute @workgroup_size(LANES)
fn attend(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
  let i = group.x;
  let h = group.y;
  let b = group.z;
  let row = row_of(b, h, i, p.H, p.Sq);
  let qk_row = ((b * p.H + h) * p.Sq + i) * p.T;
  let first_key = (b * p.Hkv + h / (p.H / p.Hkv)) * p.T;
  let mask_row = select((select(0u, h, p.mask_rank == 3u) * p.Sq + i) * p.T, qk_row, p.mask_rank == 4u);

  var top = -0x1.fffffep+127f;
  for (var j = lane; j < p.T; j += LANES) {
    var raw = 0.0;
    for (var d = 0u; d < p.D; d++) { raw += q[row * p.D + d] * present_key[(first_key + j) * p.D + d]; }
    raw *= p.scale;
    let capped = cap(raw);
    var masked = select(bias(mask_row + j), HIDDEN, p.causal == 1u && j > i + p.P);
    if (masked != HIDDEN) {
      masked = bitcast<u32>(capped + bitcast<f32>(masked));
      top = max(top, bitcast<f32>(masked));
    }
    if (p.mode < 3u) { qk[qk_row + j] = vec3u(bitcast<u32>(raw), bitcast<u32>(capped), masked)[p.mode]; }
    scores[j] = masked;
  }
  top = reduce(lane, top, true);
  var total = 0.0;
  for (var j = lane; j < p.T; j += LANES) {
    let weight = select(exp(bitcast<f32>(scores[j]) - top), 0.0, scores[j] == HIDDEN);
    scores[j] = bitcast<u32>(weight);
    total += weight;
  }
  total = reduce(lane, total, false);
  if (total == 0.0) { total = 1.0; }  // no key is visible, and the row is zeros

  for (var j = lane; p.mode == 3u && j < p.T; j += LANES) { qk[qk_row + j] = bitcast<u32>(bitcast<f32>(scores[j]) / total); }
  for (var d = lane; d < p.Dv; d += LANES) {
    var sum = 0.0;
    for (var j = 0u; j < p.T; j++) { sum += bitcast<f32>(scores[j]) * present_value[(first_key + j) * p.Dv + d]; }
    y[row * p.Dv + d] = sum / total;
  }
}
