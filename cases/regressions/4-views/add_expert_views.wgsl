struct Params { N: u32, C: u32, a_offset: u32, a_pitch: u32, b_offset: u32, b_pitch: u32 }

@group(0) @binding(0) var<storage, read> a: array<f32>;
@group(0) @binding(1) var<storage, read> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> y: array<f32>;
@group(0) @binding(3) var<uniform> p: Params;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
  let row = id.x / p.C;
  let col = id.x % p.C;
  if (row >= p.N) { return; }
#ifdef DENSE_OPERAND
  let first = a[p.a_offset + id.x];
#else
  let first = a[p.a_offset + row * p.a_pitch + col];
#endif
  y[id.x] = first + b[p.b_offset + row * p.b_pitch + col];
}
