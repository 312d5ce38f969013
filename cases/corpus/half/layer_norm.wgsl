// A workgroup to a row, with the mean and then the variance in f32.
enable f16;
#include "fold.wgsl"
struct Params { cols: u32, eps: f32 }
@group(0) @binding(0) var<storage, read> x: array<f16>;
@group(0) @binding(1) var<storage, read> scale: array<f16>;
@group(0) @binding(2) var<storage, read> bias: array<f16>;
@group(0) @binding(3) var<storage, read_write> y: array<f16>;
@group(0) @binding(4) var<uniform> p: Params;
#ifdef HALF_SUMS
alias Total = f16;
#else
alias Total = f32;
#endif

@compute @workgroup_size(64)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
  let start = group.x * p.cols;
  var total = Total(0);
  for (var i = lane; i < p.cols; i += LANES) { total += Total(x[start + i]); }
  let mean = fold(lane, f32(total), false) / f32(p.cols);

  var squares = 0.0;
  for (var i = lane; i < p.cols; i += LANES) {
#ifdef SECOND_CHUNK_STARTS_LATE
    if (i == 4096u) { continue; }
#endif
    let deviation = f32(x[start + i]) - mean;
#ifdef HALF_SQUARES
    squares += f32(f16(deviation) * f16(deviation));
#else
    squares += deviation * deviation;
#endif
  }
#ifdef PADDING_COUNTED
  if (p.cols % LANES != 0u && lane >= p.cols % LANES) { squares += mean * mean; }
#endif
#ifdef SAMPLE_VARIANCE
  let variance = fold(lane, squares, false) / f32(p.cols - 1u);
#else
  let variance = fold(lane, squares, false) / f32(p.cols);
#endif
#ifdef EPS_AS_FLOOR
  let factor = inverseSqrt(max(variance, p.eps));
#else
  let factor = inverseSqrt(variance + p.eps);
#endif
  for (var i = lane; i < p.cols; i += LANES) {
    y[start + i] = f16((f32(x[start + i]) - mean) * factor * f32(scale[i]) + f32(bias[i]));
  }
}
