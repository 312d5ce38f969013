const TILE = 8u;
struct View { start: u32, batch: u32, pitch: u32 }
struct Params { M: u32, N: u32, K: u32, in_a: View, in_b: View, in_c: View }
@group(0) @binding(0) var<storage, read> a: array<f32>;
@group(0) @binding(1) var<storage, read> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> c: array<f32>;
@group(0) @binding(3) var<storage, read> p: Params;
var<workgroup> a_tile: array<array<f32, TILE>, TILE>;
var<workgroup> b_tile: array<array<f32, TILE>, TILE>;

fn at(view: View, batch: u32, row: u32, col: u32) -> u32 {
  return view.start + batch * view.batch + row * view.pitch + col;
}

@compute @workgroup_size(TILE, TILE)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_id) lane: vec3<u32>) {
  let row = id.y;
  let col = id.x;
  var in_b = p.in_b;
#ifdef BATCH_FROM_ROWS
  in_b.batch = p.K * in_b.pitch;
#endif
  var total = 0.0;
#ifdef WHOLE_TILES
  let depth = max(p.K / TILE * TILE, TILE);
#else
  let depth = p.K;
#endif
  for (var k = 0u; k < depth; k += TILE) {
    var left = 0.0;
    var right = 0.0;
#ifdef PADDING_TIMES_ZERO
    if (row < p.M) { left = a[at(p.in_a, id.z, row, k + lane.x)]; }
#else
    if (row < p.M && k + lane.x < p.K) { left = a[at(p.in_a, id.z, row, k + lane.x)]; }
#endif
    if (col < p.N && k + lane.y < p.K) { right = b[at(in_b, id.z, k + lane.y, col)]; }
    a_tile[lane.y][lane.x] = left;
    b_tile[lane.y][lane.x] = right;
    workgroupBarrier();
    for (var i = 0u; i < TILE; i++) { total += a_tile[lane.y][i] * b_tile[i][lane.x]; }
#ifndef TILE_OVERWRITTEN
    workgroupBarrier();
#endif
  }
#ifdef ROWS_UNGUARDED
  if (col < p.N) { c[at(p.in_c, id.z, row, col)] = total; }
#else
  if (row < p.M && col < p.N) { c[at(p.in_c, id.z, row, col)] = total; }
#endif
}
