// A workgroup to a row of logits: the maximum, the total, then the output.
enable f16;
#include "fold.wgsl"
struct Params { cols: u32 }
@group(0) @binding(0) var<storage, read> x: array<f16>;
@group(0) @binding(1) var<storage, read_write> y: array<f16>;
@group(0) @binding(2) var<uniform> p: Params;
#ifdef HALF_TOTALS
alias Total = f16;
#else
alias Total = f32;
#endif
#ifdef SHORT_LN2
const LN2 = 0.69;
#else
const LN2 = 0.69314718;
#endif

@compute @workgroup_size(64)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
  let start = group.x * p.cols;
  var own = -65504.0h;
  for (var i = lane; i < p.cols; i += LANES) { own = max(own, x[start + i]); }
  let top = fold(lane, f32(own), true);

  var part = Total(0);
  for (var i = lane; i < p.cols; i += LANES) {
#ifdef SHORT_INDEX
    let weight = exp(f32(x[start + (i & 0xffffu)]) - top);
#else
    let weight = exp(f32(x[start + i]) - top);
#endif
    part += Total(weight);
#ifdef CHUNKS_OVERLAP
    if (i > 0u && i % 16384u == 0u) { part += weight; }
#endif
  }
  let total = fold(lane, f32(part), false);
#ifdef HALF_LOGARITHM
  let shift = f32(log2(f16(total))) * LN2;
#else
  let shift = log2(total) * LN2;
#endif
  for (var i = lane; i < p.cols; i += LANES) { y[start + i] = f16(f32(x[start + i]) - top - shift); }
}
