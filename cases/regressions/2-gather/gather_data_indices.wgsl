// A thread for each output element. The last axis is quantised, and the one before it gathered.
#if DATA_RANK == 2
alias DataIndices = vec2u;
#else
alias DataIndices = vec3u;
#endif
#if OUTPUT_RANK == 2
alias OutputIndices = vec2u;
#elif OUTPUT_RANK == 3
alias OutputIndices = vec3u;
#else
alias OutputIndices = vec4u;
#endif

struct Params {
  output_shape: vec4u,
  count: u32, gather_axis: u32, indices_rank: u32,
  rows: u32, cols: u32, block_size: u32, blocks: u32,
  bits: u32, is_signed: u32, zeros: u32, zero_pitch: u32, default_zero: i32,
}

@group(0) @binding(0) var<storage, read> data: array<u32>;
@group(0) @binding(1) var<storage, read> indices: array<i32>;
@group(0) @binding(2) var<storage, read> scales: array<f32>;
@group(0) @binding(3) var<storage, read> zero_points: array<u32>;
@group(0) @binding(4) var<storage, read_write> y: array<f32>;
@group(0) @binding(5) var<uniform> p: Params;

// Code number n of a tensor, from the word that holds it.
fn code(word: u32, n: u32) -> i32 {
  let first = n * p.bits % 32u;
  return select(i32(extractBits(word, first, p.bits)), extractBits(bitcast<i32>(word), first, p.bits), p.is_signed == 1u);
}

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
  if (id.x >= p.count) { return; }
  var output_indices = OutputIndices();
  var rest = id.x;
  for (var i = OUTPUT_RANK - 1; i >= 0; i--) {
    output_indices[i] = rest % p.output_shape[i];
    rest /= p.output_shape[i];
  }
  var token = 0u;
  for (var i = p.gather_axis; i < p.gather_axis + p.indices_rank; i++) {
    token = token * p.output_shape[i] + output_indices[i];
  }

  var data_indices = DataIndices();
  for (var i = 0u; i < p.gather_axis; i++) { data_indices[i] = output_indices[i]; }
  data_indices[p.gather_axis] = u32(indices[token] + select(0, i32(p.rows), indices[token] < 0));
#ifdef STRAY_STORE
  let end = u32(OUTPUT_RANK);
#else
  let end = u32(DATA_RANK);
#endif
  for (var i = p.gather_axis + 1u; i < end; i++) {
#ifdef WRAP_SUBSCRIPTS
    data_indices[i % DATA_RANK] = output_indices[(i + p.indices_rank - 1u) % OUTPUT_RANK];
#else
    data_indices[i] = output_indices[i + p.indices_rank - 1u];
#endif
  }

  var row = 0u;
  for (var i = 0; i < DATA_RANK - 1; i++) { row = row * p.rows + data_indices[i]; }
  let col = data_indices[DATA_RANK - 1];
  let per_word = 32u / p.bits;
  var zero = p.default_zero;
  if (p.zeros == 1u) {
    let at = row * p.zero_pitch + col / p.block_size;
    zero = code(zero_points[at / per_word], at);
  }
  let at = row * p.cols + col;
  y[id.x] = f32(code(data[at / per_word], at) - zero) * scales[row * p.blocks + col / p.block_size];
}
