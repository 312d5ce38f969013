// Attention in three passes: scores = scale Q K^T, a softmax of each row, then y = scores V.
#define TILE 12u
#define LANES 32u
#include "../reduce.wgsl"

struct Params { B: u32, H: u32, G: u32, S: u32, T: u32, D: u32, scale: f32 }

@group(0) @binding(0) var<storage, read> q: array<f32>;
@group(0) @binding(1) var<storage, read> k: array<f32>;
@group(0) @binding(2) var<storage, read> v: array<f32>;
@group(0) @binding(3) var<storage, read_write> scores: array<f32>;
@group(0) @binding(4) var<storage, read_write> y: array<f32>;
@group(0) @binding(5) var<uniform> p: Params;

var<workgroup> left: array<array<f32, TILE>, TILE>;
var<workgroup> right: array<array<f32, TILE>, TILE>;

struct Group {
  @builtin(workgroup_id) id: vec3u,
  @builtin(num_workgroups) grid: vec3u,
}

fn tiles(size: u32) -> u32 { return (size + TILE - 1u) / TILE; }

// This group's tile as (column, row, head). Only its flat number survives a reshaped grid.
fn locate(g: Group, across: u32, down: u32) -> vec3u {
  let flat = g.id.x + g.grid.x * (g.id.y + g.grid.y * g.id.z);
#if defined(RAW_COORDINATES)
  return g.id;
#elif defined(TILE_ORIGIN)
  return vec3u(flat % across, flat % down, flat / (across * down));
#else
  return vec3u(flat % across, flat / across % down, flat / (across * down));
#endif
}

fn surplus(tile: vec3u) -> bool {
#ifdef SURPLUS_GROUPS
  return false;
#else
  return tile.z >= p.B * p.H;
#endif
}

// One element of left * right, once every thread has loaded its share of both.
fn product(id: vec3u) -> f32 {
  workgroupBarrier();
  var sum = 0.0;
  for (var i = 0u; i < TILE; i++) { sum += left[id.y][i] * right[i][id.x]; }
  workgroupBarrier();
  return sum;
}

@compute @workgroup_size(TILE, TILE)
fn score(g: Group, @builtin(local_invocation_id) id: vec3u) {
  let tile = locate(g, tiles(p.T), tiles(p.S));
  if (surplus(tile)) { return; }
  let at = tile.xy * TILE + id.xy;
  var sum = 0.0;
  for (var d = 0u; d < p.D; d += TILE) {
    left[id.y][id.x] = 0.0;
    right[id.y][id.x] = 0.0;
    if (at.y < p.S && d + id.x < p.D) { left[id.y][id.x] = q[(tile.z * p.S + at.y) * p.D + d + id.x]; }
    if (at.x < p.T && d + id.y < p.D) { right[id.y][id.x] = k[(tile.z / p.G * p.T + at.x) * p.D + d + id.y]; }
    sum += product(id);
  }
  if (at.y < p.S && at.x < p.T) { scores[(tile.z * p.S + at.y) * p.T + at.x] = sum * p.scale; }
}

@compute @workgroup_size(LANES)
fn normalise(g: Group, @builtin(local_invocation_index) lane: u32) {
  let tile = locate(g, 1u, p.S);
  if (surplus(tile) || tile.x > 0u || tile.y >= p.S) { return; }
  let row = (tile.z * p.S + tile.y) * p.T;
  var top = -3.4028234e38f;
  for (var j = lane; j < p.T; j += LANES) { top = max(top, scores[row + j]); }
  top = reduce(lane, top, true);
  var total = 0.0;
  for (var j = lane; j < p.T; j += LANES) { total += exp(scores[row + j] - top); }
  total = reduce(lane, total, false);
  for (var j = lane; j < p.T; j += LANES) { scores[row + j] = exp(scores[row + j] - top) / total; }
}

@compute @workgroup_size(TILE, TILE)
fn combine(g: Group, @builtin(local_invocation_id) id: vec3u) {
  let tile = locate(g, tiles(p.D), tiles(p.S));
  if (surplus(tile)) { return; }
  let at = tile.xy * TILE + id.xy;
  var sum = 0.0;
  for (var j = 0u; j < p.T; j += TILE) {
    left[id.y][id.x] = 0.0;
    right[id.y][id.x] = 0.0;
    if (at.y < p.S && j + id.x < p.T) { left[id.y][id.x] = scores[(tile.z * p.S + at.y) * p.T + j + id.x]; }
    if (at.x < p.D && j + id.y < p.T) { right[id.y][id.x] = v[(tile.z / p.G * p.T + j + id.y) * p.D + at.x]; }
    sum += product(id);
  }
  if (at.y < p.S && at.x < p.D) { y[(tile.z * p.S + at.y) * p.D + at.x] = sum; }
}
