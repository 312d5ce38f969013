// Layer norm by Welford's running mean, one invocation to a row.
struct Params { rows: u32, cols: u32, eps: f32 }
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read> scale: array<f32>;
@group(0) @binding(2) var<storage, read> bias: array<f32>;
@group(0) @binding(3) var<storage, read_write> y: array<f32>;
@group(0) @binding(4) var<uniform> p: Params;

@compute @workgroup_size(8)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
  if (id.x >= p.rows) { return; }
  let start = id.x * p.cols;
  var mean = 0.0;
  var squares = 0.0;
  for (var i = 0u; i < p.cols; i++) {
    let value = x[start + i];
    let step = value - mean;
    mean += step / f32(i + 1u);
#ifdef STALE_MEAN
    squares += step * step * f32(i > 0u);
#else
    squares += step * (value - mean);
#endif
  }
  let variance = squares / f32(p.cols) + p.eps;
#ifdef NEWTON_RSQRT
  var factor = bitcast<f32>(0x5f3759dfu - (bitcast<u32>(variance) >> 1u));
  for (var turn = 0; turn < 2; turn++) { factor *= 1.5 - 0.5 * variance * factor * factor; }
#else
  let factor = inverseSqrt(variance);
#endif
  for (var i = 0u; i < p.cols; i++) {
    y[start + i] = (x[start + i] - mean) * factor * scale[i] + bias[i];
  }
}
