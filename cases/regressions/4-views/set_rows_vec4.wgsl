// dst[b, a, indices[b % M2, a % M1, i], :] = src[b, a, i, :]. VEC4 needs offsets and pitches that 4 divides.
#ifdef HALF
enable f16;
alias Element = f16;
#else
alias Element = f32;
#endif

#ifdef VEC4
const WIDTH = 4u;
alias Source = vec4f;
alias Target = vec4<Element>;
#else
const WIDTH = 1u;
alias Source = f32;
alias Target = Element;
#endif

struct Params {
  B: u32, A: u32, N: u32, R: u32, C: u32, M2: u32, M1: u32,
  src_offset: u32, src_pitch: u32, dst_pitch: u32, index_words: u32,
}

@group(0) @binding(0) var<storage, read> src: array<Source>;
@group(0) @binding(1) var<storage, read> indices: array<u32>;  // an i64 is two words, the low one first
@group(0) @binding(2) var<storage, read_write> dst: array<Target>;
@group(0) @binding(3) var<uniform> p: Params;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
  let row = id.x * WIDTH / p.C;
  let col = id.x * WIDTH % p.C;
  let plane = row / p.N;
  if (plane >= p.B * p.A) { return; }
  let list = plane / p.A % p.M2 * p.M1 + plane % p.A % p.M1;
  let dst_row = plane * p.R + indices[(list * p.N + row % p.N) * p.index_words];
  dst[(dst_row * p.dst_pitch + col) / WIDTH] = Target(src[(p.src_offset + row * p.src_pitch + col) / WIDTH]);
}
