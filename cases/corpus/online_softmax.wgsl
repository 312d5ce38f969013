// One invocation to a row, with the maximum and the sum kept in one pass.
struct Params { rows: u32, cols: u32, x_start: u32, x_pitch: u32, y_start: u32, y_pitch: u32 }
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> p: Params;

@compute @workgroup_size(8)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
  let row = id.x;
  if (row >= p.rows) { return; }
#ifdef DENSE_ROWS
  let source = p.x_start + row * p.cols;
#else
  let source = p.x_start + row * p.x_pitch;
#endif
#ifdef FIRST_IS_TOP
  var top = x[source];
#else
  var top = -0x1.fffffep+127f;
#endif
  var total = 0.0;
  for (var i = 0u; i < p.cols; i++) {
    let value = x[source + i];
    let higher = max(top, value);
#ifdef LAZY_RESCALE
    if (higher - top > 1e-3) { total *= exp(top - higher); }
#else
    total *= exp(top - higher);
#endif
    total += exp(value - higher);
    top = higher;
  }
  let share = 1.0 / total;
  for (var i = 0u; i < p.cols; i++) {
    y[p.y_start + row * p.y_pitch + i] = exp(x[source + i] - top) * share;
  }
}
