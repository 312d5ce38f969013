// u8 codes, four to a word, with a scale and a zero point for each block of a row.
struct Params { cols: u32, block_size: u32 }
@group(0) @binding(0) var<storage, read> x: array<u32>;
@group(0) @binding(1) var<storage, read> x_scale: array<f32>;
@group(0) @binding(2) var<storage, read> x_zero_point: array<u32>;
@group(0) @binding(3) var<storage, read_write> y: array<f32>;
@group(0) @binding(4) var<uniform> p: Params;

fn byte(word: u32, index: u32) -> u32 {
#ifdef SEVEN_BITS
  return (word >> (index % 4u * 8u)) & 0x7fu;
#else
  return (word >> (index % 4u * 8u)) & 0xffu;
#endif
}

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
  if (id.x >= p.cols) { return; }
  let i = id.y * p.cols + id.x;
#ifdef BLOCKS_CROSS_ROWS
  let block = i / p.block_size;
#else
  let block = id.y * ((p.cols + p.block_size - 1u) / p.block_size) + id.x / p.block_size;
#endif
  let code = byte(x[i / 4u], i);
#ifdef ZERO_POINT_LANE
  let zero = byte(x_zero_point[block / 4u], i);
#else
  let zero = byte(x_zero_point[block / 4u], block);
#endif
#ifdef UNSIGNED
  y[i] = f32(code - zero) * x_scale[block];
#else
  y[i] = (f32(code) - f32(zero)) * x_scale[block];
#endif
}
