// a + b over [batch, rows, cols], where each axis of b may be 1.
struct View { strides: vec3<u32>, start: u32 }
struct Params { shape: vec3<u32>, b_shape: vec3<u32>, in_a: View, in_b: View, in_y: View }
@group(0) @binding(0) var<storage, read_write> a: array<f32>;
@group(0) @binding(1) var<storage, read> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> y: array<f32>;
@group(0) @binding(3) var<uniform> p: Params;

fn at(view: View, place: vec3<u32>) -> u32 {
#ifdef UNIT_STEP
  return view.start + dot(view.strides.xy, place.xy) + place.z;
#else
  return view.start + dot(view.strides, place);
#endif
}

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
  if (id.x >= p.shape.z) { return; }
  let place = id.zyx;
  var wrapped = place % p.b_shape;
#ifdef BATCH_NOT_BROADCAST
  wrapped.x = place.x;
#endif
#ifdef FLAT_MODULO
  let flat = ((place.x * p.shape.y + place.y) * p.shape.z + place.z) % (p.b_shape.x * p.b_shape.y * p.b_shape.z);
  wrapped = vec3(flat / (p.b_shape.y * p.b_shape.z), flat / p.b_shape.z % p.b_shape.y, flat % p.b_shape.z);
#endif
  var in_b = p.in_b;
#ifdef SHARED_OFFSET
  in_b.start = p.in_a.start;
#endif
  let total = a[at(p.in_a, place)] + b[at(in_b, wrapped)];
#ifdef INPUT_AS_SCRATCH
  a[at(p.in_a, place)] = total;
#endif
  y[at(p.in_y, place)] = total;
}
