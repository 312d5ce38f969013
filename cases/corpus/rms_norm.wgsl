// f16 in and out. Each invocation is a team that takes 128 columns at a time, so short rows have few teams.
enable f16;
struct Params { cols: u32, eps: f32 }
@group(0) @binding(0) var<storage, read> x: array<f16>;
@group(0) @binding(1) var<storage, read> scale: array<f16>;
@group(0) @binding(2) var<storage, read_write> y: array<f16>;
@group(0) @binding(3) var<uniform> p: Params;
#ifdef HALF_PARTIALS
alias Partial = f16;
#else
alias Partial = f32;
#endif
var<workgroup> partial: array<Partial, 8>;

@compute @workgroup_size(8)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) team: u32) {
  let start = group.x * p.cols;
  let teams = min((p.cols + 127u) / 128u, 8u);
  var squares = 0.0;
  for (var block = team * 128u; block < p.cols; block += 1024u) {
    for (var i = block; i < min(block + 128u, p.cols); i++) {
      let value = x[start + i];
#ifdef HALF_SQUARE
      squares += f32(value * value);
#else
      squares += f32(value) * f32(value);
#endif
    }
  }
  partial[team] = Partial(squares);
  for (var left = teams; left > 1u;) {
    workgroupBarrier();
#ifdef HALVING
    let kept = left / 2u;
#else
    let kept = (left + 1u) / 2u;
#endif
    if (team < left / 2u) { partial[team] += partial[team + kept]; }
    left = kept;
  }
  workgroupBarrier();
  let factor = inverseSqrt(f32(partial[0]) / f32(p.cols) + p.eps);
  for (var i = team; i < p.cols; i += 8u) {
    y[start + i] = f16(f32(x[start + i]) * factor * f32(scale[i]));
  }
}
