// One output channel of a 2D convolution, with SAME_UPPER padding.
struct Params { C: i32, H: i32, W: i32, KH: i32, KW: i32, stride: i32 }
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read> w: array<f32>;
@group(0) @binding(2) var<storage, read_write> y: array<f32>;
@group(0) @binding(3) var<uniform> p: Params;

@compute @workgroup_size(16)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
  let size = vec2(p.W, p.H);
  let window = vec2(p.KW, p.KH);
  let outputs = (size + p.stride - 1) / p.stride;
  let place = vec2<i32>(id.xy);
  if (place.x >= outputs.x) { return; }
#ifdef PADDING_IGNORES_STRIDE
  let padding = (window - 1) / 2;
#else
  let padding = max((outputs - 1) * p.stride + window - size, vec2(0)) / 2;
#endif
#ifdef ODD_CHANNEL_LOST
  let channels = select(p.C, p.C & ~1, p.C > 4);
#else
  let channels = p.C;
#endif
  var total = 0.0;
  for (var c = 0; c < channels; c++) {
    for (var tap = 0; tap < p.KH * p.KW; tap++) {
#ifdef SPLIT_BY_HEIGHT
      let offset = vec2(tap % p.KH, tap / p.KH);
#else
      let offset = vec2(tap % p.KW, tap / p.KW);
#endif
      let at = place * p.stride + offset - padding;
      if (all(at >= vec2(0)) && all(at < size)) {
        total += x[(c * p.H + at.y) * p.W + at.x] * w[c * p.KH * p.KW + tap];
      }
    }
  }
  y[place.y * outputs.x + place.x] = total;
}
