# Why each mutant survives `benchmarks/detection.py`. Model-labelled, from the source.
# equivalent: no input that the case allows changes an output by more than rounding. missed: any other.
- file: atomic.h
  old: uint expected, seen = 0;
  new: uint expected, seen = 1;
  label: equivalent
  why: It is only the first guess of a compare-and-swap loop.
- file: attention.cl
  old: float top = -FLT_MAX, total = 0.0f, mixed = 0.0f;
  new: float top = -FLT_MAX, total = 0.0f, mixed = 0.001f;
  label: equivalent
  why: The first key multiplies it by 0.
- file: attention_23.cl
  old: if (total == 0) total = 1; // no key is visible, and the row is zeros
  new: if (total == 0) total = 2; // no key is visible, and the row is zeros
  label: equivalent
  why: The numerators are 0.
- file: attention_23.cl
  old: x[at] = (bits + 0x7fff + (bits >> 16 & 1)) >> 16; // to nearest, ties to even
  new: x[at] = (bits + 0x7fff + (bits >> 16 & 0)) >> 16; // to nearest, ties to even
  label: equivalent
  why: It moves the value by at most two f32 steps before the store, which is less than the sums' own rounding.
- file: attention_23.cl
  old: x[at] = (bits + 0x7fff + (bits >> 16 & 1)) >> 16; // to nearest, ties to even
  new: x[at] = (bits + 0x7fff + (bits >> 16 & 2)) >> 16; // to nearest, ties to even
  label: equivalent
  why: It moves the value by at most two f32 steps before the store, which is less than the sums' own rounding.
- file: attention_23.cl
  old: x[at] = (bits + 0x7fff + (bits >> 16 & 1)) >> 16; // to nearest, ties to even
  new: x[at] = (bits + 0x8000 + (bits >> 16 & 1)) >> 16; // to nearest, ties to even
  label: equivalent
  why: It moves the value by at most two f32 steps before the store, which is less than the sums' own rounding.
- file: attention_23.wgsl
  old: for (var d = lane; d < p.Dv; d += LANES) { present_value[row * p.Dv + d] = past_value[past * p.Dv + d]; }
  new: for (var d = lane; d <= p.Dv; d += LANES) { present_value[row * p.Dv + d] = past_value[past * p.Dv + d]; }
  label: missed
  why: A race between workgroups. lavapipe runs the one with the right value last.
- file: attention_23.wgsl
  old: if (masked != HIDDEN) {
  new: if (true) {
  label: equivalent
  why: Adding to -inf gives the same bits, on a device that has infinities.
- file: attention_23.wgsl
  old: if (p.mask == 2u && extractBits(attn_mask[at / 4u], at % 4u * 8u, 8u) == 0u) { return HIDDEN; }
  new: if (extractBits(attn_mask[at / 4u], at % 4u * 8u, 8u) == 0u) { return HIDDEN; }
  label: missed
  why: It reads an absent mask, and acts only on a zero byte. Poison has none.
- file: attention_23.wgsl
  old: if (p.mask == 2u && extractBits(attn_mask[at / 4u], at % 4u * 8u, 8u) == 0u) { return HIDDEN; }
  new: if (p.mask == 2u && extractBits(attn_mask[at / 4u], at % 4u * 8u, 7u) == 0u) { return HIDDEN; }
  label: equivalent
  why: A boolean is 0 or 1.
- file: attention_23.wgsl
  old: if (p.mode < 3u) { qk[qk_row + j] = vec3u(bitcast<u32>(raw), bitcast<u32>(capped), masked)[p.mode]; }
  new: if (p.mode < 4u) { qk[qk_row + j] = vec3u(bitcast<u32>(raw), bitcast<u32>(capped), masked)[p.mode]; }
  label: equivalent
  why: The same invocation overwrites the element afterwards.
- file: attention_23.wgsl
  old: if (p.softcap > 0.0) { return p.softcap * tanh(clamp(score / p.softcap, -15.0, 15.0)); }
  new: if (p.softcap > 0.0) { return p.softcap * tanh(clamp(score / p.softcap, -15.0, 14.985)); }
  label: equivalent
  why: tanh is 1 in f32 either way.
- file: attention_23.wgsl
  old: if (p.softcap > 0.0) { return p.softcap * tanh(clamp(score / p.softcap, -15.0, 15.0)); }
  new: if (p.softcap > 0.001) { return p.softcap * tanh(clamp(score / p.softcap, -15.0, 15.0)); }
  label: missed
  why: The case's softcap is 0 or 4.
- file: attention_23.wgsl
  old: return 0u;
  new: return 1u;
  label: equivalent
  why: The bits are those of 1e-45, which no sum registers.
- file: attention_dispatch.cl
  old: 'float a = at.y < S && d + id.x < D ? q[(tile.z * S + at.y) * D + d + id.x] : 0;'
  new: 'float a = at.y < S && d + id.x < D ? q[(tile.z * S + at.y) * D + d + id.x] : 1;'
  label: equivalent
  why: The padding meets zeros in the other tile.
- file: attention_dispatch.cl
  old: 'float a = at.y < S && j + id.x < T ? scores[(tile.z * S + at.y) * T + j + id.x] : 0;'
  new: 'float a = at.y < S && j + id.x < T ? scores[(tile.z * S + at.y) * T + j + id.x] : 1;'
  label: equivalent
  why: The padding meets zeros in the other tile.
- file: attention_dispatch.cl
  old: float sum = 0;
  new: float sum = 1;
  label: equivalent
  why: Softmax ignores a shift of every score.
- file: attention_dispatch.cl
  old: for (uint j = 0; j < T; j += TILE) {
  new: for (uint j = 0; j <= T; j += TILE) {
  label: equivalent
  why: The extra tile is all zeros.
- file: attention_dispatch.cl
  old: uint flat = get_group_id(0) + get_num_groups(0) * (get_group_id(1) + get_num_groups(1) * get_group_id(2));
  new: uint flat = get_group_id(0) + get_num_groups(0) * (get_group_id(1) + get_num_groups(0) * get_group_id(2));
  label: equivalent
  why: The host's grids have one layer.
- file: attention_dispatch.cl
  old: uint flat = get_group_id(0) + get_num_groups(0) * (get_group_id(1) + get_num_groups(1) * get_group_id(2));
  new: uint flat = get_group_id(0) + get_num_groups(1) * (get_group_id(1) + get_num_groups(1) * get_group_id(2));
  label: equivalent
  why: The host's grids are square, or have one row.
- file: attention_dispatch.wgsl
  old: for (var j = 0u; j < p.T; j += TILE) {
  new: for (var j = 0u; j <= p.T; j += TILE) {
  label: equivalent
  why: The extra tile is all zeros.
- file: attention_dispatch.wgsl
  old: if (at.x < p.T && d + id.y < p.D) { right[id.y][id.x] = k[(tile.z / p.G * p.T + at.x) * p.D + d + id.y]; }
  new: if (d + id.y < p.D) { right[id.y][id.x] = k[(tile.z / p.G * p.T + at.x) * p.D + d + id.y]; }
  label: equivalent
  why: It reads an element that no stored output depends on, which WGSL allows.
- file: attention_dispatch.wgsl
  old: if (at.y < p.S && d + id.x < p.D) { left[id.y][id.x] = q[(tile.z * p.S + at.y) * p.D + d + id.x]; }
  new: if (at.y <= p.S && d + id.x < p.D) { left[id.y][id.x] = q[(tile.z * p.S + at.y) * p.D + d + id.x]; }
  label: equivalent
  why: It reads an element that no stored output depends on, which WGSL allows.
- file: attention_dispatch.wgsl
  old: if (at.y < p.S && j + id.x < p.T) { left[id.y][id.x] = scores[(tile.z * p.S + at.y) * p.T + j + id.x]; }
  new: if (at.y <= p.S && j + id.x < p.T) { left[id.y][id.x] = scores[(tile.z * p.S + at.y) * p.T + j + id.x]; }
  label: equivalent
  why: It reads an element that no stored output depends on, which WGSL allows.
- file: attention_dispatch.wgsl
  old: if (at.y < p.S && j + id.x < p.T) { left[id.y][id.x] = scores[(tile.z * p.S + at.y) * p.T + j + id.x]; }
  new: if (j + id.x < p.T) { left[id.y][id.x] = scores[(tile.z * p.S + at.y) * p.T + j + id.x]; }
  label: equivalent
  why: It reads an element that no stored output depends on, which WGSL allows.
- file: attention_dispatch.wgsl
  old: if (surplus(tile) || tile.x > 0u || tile.y >= p.S) { return; }
  new: if (surplus(tile) || tile.x > 0u) { return; }
  label: equivalent
  why: tile.y is already taken modulo S.
- file: attention_dispatch.wgsl
  old: left[id.y][id.x] = 0.0;
  new: left[id.y][id.x] = 0.001;
  label: equivalent
  why: The padding meets zeros in the other tile.
- file: attention_dispatch.wgsl
  old: let flat = g.id.x + g.grid.x * (g.id.y + g.grid.y * g.id.z);
  new: let flat = g.id.x + g.grid.x * (g.id.y + g.grid.x * g.id.z);
  label: equivalent
  why: The host's grids have one layer.
- file: gather_data_indices.wgsl
  old: data_indices[i] = output_indices[i + p.indices_rank - 1u];
  new: data_indices[i] = output_indices[i + p.indices_rank - 0u];
  label: missed
  why: A subscript past the end of a WGSL vector. The driver may put any element there, and this one's choice does no harm.
- file: gather_data_indices.wgsl
  old: for (var i = 0u; i < p.gather_axis; i++) { data_indices[i] = output_indices[i]; }
  new: for (var i = 0u; i <= p.gather_axis; i++) { data_indices[i] = output_indices[i]; }
  label: equivalent
  why: The next line overwrites the extra element.
- file: gather_data_indices.wgsl
  old: for (var i = OUTPUT_RANK - 1; i >= 0; i--) {
  new: for (var i = OUTPUT_RANK + 1; i >= 0; i--) {
  label: missed
  why: A subscript past the end of a WGSL vector. The driver may put any element there, and this one's choice does no harm.
- file: gather_data_indices.wgsl
  old: for (var i = OUTPUT_RANK - 1; i >= 0; i--) {
  new: for (var i = OUTPUT_RANK - 0; i >= 0; i--) {
  label: missed
  why: A subscript past the end of a WGSL vector. The driver may put any element there, and this one's choice does no harm.
- file: gelu.cl
  old: int end = min(first + 4, n);
  new: int end = min(first + 5, n);
  label: equivalent
  why: Several invocations store the same value.
- file: matmul.cl
  old: int share = (K + SPLIT - 1) / SPLIT;
  new: int share = (K + SPLIT + 1) / SPLIT;
  label: equivalent
  why: Larger shares still cover K.
- file: matmul.cl
  old: int share = (K + SPLIT - 1) / SPLIT;
  new: int share = (K + SPLIT - 0) / SPLIT;
  label: equivalent
  why: Larger shares still cover K.
- file: one_row_mask.cl
  old: float dot = 0;
  new: float dot = 1;
  label: equivalent
  why: Softmax ignores a shift of every score.
- file: one_row_mask.cl
  old: for (uint d = lane; d < D; d += LANES) sums[d] = 0;
  new: for (uint d = lane; d < D; d += LANES) sums[d] = 1;
  label: missed
  why: The first tile multiplies it by 0, unless every score is the lowest f32. Such rows have no bounded budget.
- file: one_row_mask.wgsl
  old: for (var d = lane; d < p.D; d += LANES) {
  new: for (var d = lane; d <= p.D; d += LANES) {
  label: missed
  why: The extra column is never stored, and passes the array's end only at D = 128, a point of deep effort.
- file: one_row_mask.wgsl
  old: for (var d = lane; d < p.D; d += LANES) { sums[d] = 0.0; }
  new: for (var d = lane; d < p.H; d += LANES) { sums[d] = 0.0; }
  label: equivalent
  why: WGSL zeroes workgroup memory anyway.
- file: one_row_mask.wgsl
  old: for (var d = lane; d < p.D; d += LANES) { y[row + d] = sums[d] / select(total, 1.0, total == 0.0); }
  new: for (var d = lane; d < p.D; d += LANES) { y[row + d] = sums[d] / select(total, 0.999, total == 0.0); }
  label: equivalent
  why: The numerators are 0.
- file: one_row_mask.wgsl
  old: var dot = 0.0;
  new: var dot = 0.001;
  label: equivalent
  why: Softmax ignores a shift of every score.
- file: rms_norm.wgsl
  old: let factor = inverseSqrt(f32(partial[0]) / f32(p.cols) + p.eps);
  new: let factor = quantizeToF16(inverseSqrt(f32(partial[0]) / f32(p.cols) + p.eps));
  label: missed
  why: It costs under one ULP of the f16 output, which WGSL allows the store itself.
- file: rms_norm.wgsl
  old: let teams = min((p.cols + 127u) / 128u, 8u);
  new: let teams = min((p.cols + 127u) * 128u, 8u);
  label: equivalent
  why: A spare team adds 0.
- file: rms_norm.wgsl
  old: let teams = min((p.cols + 127u) / 128u, 8u);
  new: let teams = min((p.cols + 127u) / 127u, 8u);
  label: equivalent
  why: A spare team adds 0.
- file: rms_norm.wgsl
  old: let teams = min((p.cols + 127u) / 128u, 8u);
  new: let teams = min((p.cols + 128u) / 128u, 8u);
  label: equivalent
  why: A spare team adds 0.
- file: rms_norm.wgsl
  old: workgroupBarrier();
  new: ;
  label: missed
  why: A race between invocations of one subgroup, which lavapipe runs in lockstep.
- file: scan.wgsl
  old: for (var reach = 1u; reach < 32u; reach *= 2u) {
  new: for (var reach = 1u; reach < 31u; reach *= 2u) {
  label: equivalent
  why: reach goes from 16 to 32.
- file: scan.wgsl
  old: for (var reach = 1u; reach < 32u; reach *= 2u) {
  new: for (var reach = 1u; reach <= 32u; reach *= 2u) {
  label: equivalent
  why: No lane is 32 or more, so the extra step adds nothing.
- file: set_rows_vec4.cl
  old: uint list = plane / A % M2 * M1 + plane % A % M1;
  new: uint list = plane / A % M1 * M1 + plane % A % M1;
  label: missed
  why: The case's list of sizes never has B above M2 where M1 differs from it.
- file: set_rows_vec4.wgsl
  old: let list = plane / p.A % p.M2 * p.M1 + plane % p.A % p.M1;
  new: let list = plane / p.A % p.M1 * p.M1 + plane % p.A % p.M1;
  label: missed
  why: The case's list of sizes never has B above M2 where M1 differs from it.
- file: silu.wgsl
  old: for (var i = lane; i < p.cols; i += 8u) { y[row * p.cols + i] = silu(x[row * p.cols + i]); }
  new: for (var i = lane; i < p.cols; i += 7u) { y[row * p.cols + i] = silu(x[row * p.cols + i]); }
  label: equivalent
  why: Several invocations store the same value.
- file: tiled_matmul.wgsl
  old: if (col < p.N && k + lane.y < p.K) { right = b[at(in_b, id.z, k + lane.y, col)]; }
  new: if (col <= p.N && k + lane.y < p.K) { right = b[at(in_b, id.z, k + lane.y, col)]; }
  label: equivalent
  why: It reads an element that no stored output depends on, which WGSL allows.
- file: tiled_matmul.wgsl
  old: if (row < p.M && k + lane.x < p.K) { left = a[at(p.in_a, id.z, row, k + lane.x)]; }
  new: if (row <= p.M && k + lane.x < p.K) { left = a[at(p.in_a, id.z, row, k + lane.x)]; }
  label: equivalent
  why: It reads an element that no stored output depends on, which WGSL allows.
- file: to_bf16.cl
  old: y[i] = (x[i] + 0x7fff + (x[i] >> 16 & 1)) >> 16;
  new: y[i] = (x[i] + 0x7fff + (x[i] >> 16 & 0)) >> 16;
  label: missed
  why: Only values within two f32 steps of a tie round the other way. The budget allows either neighbour there.
- file: to_bf16.cl
  old: y[i] = (x[i] + 0x7fff + (x[i] >> 16 & 1)) >> 16;
  new: y[i] = (x[i] + 0x7fff + (x[i] >> 16 & 2)) >> 16;
  label: missed
  why: Only values within two f32 steps of a tie round the other way. The budget allows either neighbour there.
- file: to_bf16.cl
  old: y[i] = (x[i] + 0x7fff + (x[i] >> 16 & 1)) >> 16;
  new: y[i] = (x[i] + 0x7fff - (x[i] >> 16 & 1)) >> 16;
  label: missed
  why: Only values within two f32 steps of a tie round the other way. The budget allows either neighbour there.
- file: welford.wgsl
  old: var mean = 0.0;
  new: var mean = 0.001;
  label: equivalent
  why: The first step replaces the mean.
