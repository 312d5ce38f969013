// A group to a row. The host folds more than 65,535 rows into a second axis of the grid.
struct Params { rows: u32, cols: u32 }
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> p: Params;

fn silu(value: f32) -> f32 {
#if defined(BY_TANH)
  return value * (0.5 + 0.5 * tanh(0.5 * value));
#elif defined(HALF_GATE)
  return value * unpack2x16float(pack2x16float(vec2(1.0 / (1.0 + exp(-value))))).x;
#elif defined(CUT_OFF)
  return select(value / (1.0 + exp(-value)), 0.0, value < -10.0);
#else
  return value / (1.0 + exp(-value));
#endif
}

@compute @workgroup_size(8)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(num_workgroups) grid: vec3<u32>,
        @builtin(local_invocation_index) lane: u32) {
#ifdef GRID_NOT_FOLDED
  let row = group.x;
#else
  let row = group.y * grid.x + group.x;
#endif
#ifndef SURPLUS_GROUPS
  if (row >= p.rows) { return; }
#endif
  for (var i = lane; i < p.cols; i += 8u) { y[row * p.cols + i] = silu(x[row * p.cols + i]); }
}
