// An 8 by 8 block of c to a workgroup. Tiles of a and b are staged in f16, 32 steps of K at a time.
enable f16;
struct Params { M: u32, N: u32, K: u32 }
@group(0) @binding(0) var<storage, read> a: array<f16>;
@group(0) @binding(1) var<storage, read> b: array<f16>;
@group(0) @binding(2) var<storage, read_write> c: array<f16>;
@group(0) @binding(3) var<uniform> p: Params;
#ifdef HALF_TOTAL
alias Total = f16;
#else
alias Total = f32;
#endif
var<workgroup> left: array<array<f16, 32>, 8>;
var<workgroup> right: array<array<f16, 32>, 8>;

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_id) lane: vec3<u32>) {
  let row = min(id.y, p.M - 1u);
  let col = min(id.x, p.N - 1u);
  var tiles = (p.K + 31u) / 32u;
#ifdef WHOLE_TILES_WHEN_LONG
  if (p.K > 4096u) { tiles = p.K / 32u; }
#endif
  var total = Total(0);
  for (var tile = 0u; tile < tiles; tile++) {
    var first = tile * 32u;
#ifdef TILE_INDEX_WRAPS
    first = (tile & 255u) * 32u;
#endif
    for (var i = 0u; i < 32u; i += 8u) {
      let across = first + i + lane.x;
      var down = first + i + lane.y;
#ifdef STALE_PANEL_TILE
      if (tile > 0u && tile % 128u == 0u) { down -= 32u; }
#endif
      left[lane.y][i + lane.x] = a[row * p.K + min(across, p.K - 1u)];
      right[lane.x][i + lane.y] = b[min(down, p.K - 1u) * p.N + col];
#ifdef EDGE_OFF_BY_ONE
      if (across > p.K) { left[lane.y][i + lane.x] = 0.0h; }
#else
      if (across >= p.K) { left[lane.y][i + lane.x] = 0.0h; }
#endif
    }
    workgroupBarrier();
    for (var i = 0u; i < 32u; i++) {
#ifdef HALF_PRODUCTS
      total += f32(left[lane.y][i] * right[lane.x][i]);
#else
      total += Total(left[lane.y][i]) * Total(right[lane.x][i]);
#endif
    }
    workgroupBarrier();
  }
  if (id.y < p.M && id.x < p.N) { c[row * p.N + col] = f16(total); }
}
