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
- file: half.h
  old: return vload_half(0, (private half *)&bits);
  new: return as_float(as_uint((float)(vload_half(0, (private half *)&bits))) & ~0x1fffu);
  label: equivalent
  why: The value is already one that f16's ten bits hold.
- file: half/cumsum.cl
  old: for (int i = tile * TILE; i < end; i++) sum += load(x, row * cols + i);
  new: for (int i = tile * TILE; i < end; i++) sum += as_float(as_uint((float)(load(x, row * cols + i))) & ~0x1fffu);
  label: equivalent
  why: The value is already one that f16's ten bits hold.
- file: half/cumsum.cl
  old: for (int i = tile * TILE; i < min((tile + 1) * TILE, cols); i++) {
  new: for (int i = tile * TILE; i < min((tiles + 1) * TILE, cols); i++) {
  label: equivalent
  why: The extra elements get the right running sums too.
- file: half/cumsum.cl
  old: for (int i = tile * TILE; i < min((tile + 1) * TILE, cols); i++) {
  new: for (int i = tile * TILE; i < min((tile + 2) * TILE, cols); i++) {
  label: equivalent
  why: The extra elements get the right running sums too.
- file: half/flash.cl
  old: end = min(T, (query / TILE + 1) * TILE);
  new: end = min(T, (query * TILE + 1) * TILE);
  label: equivalent
  why: The extra keys are masked.
- file: half/flash.cl
  old: end = min(T, (query / TILE + 1) * TILE);
  new: end = min(T, (query / TILE + 2) * TILE);
  label: equivalent
  why: The extra keys are masked.
- file: half/flash.cl
  old: float top = -FLT_MAX, total = 0.0f, mixed[128] = {0.0f}, scores[TILE];
  new: float top = -FLT_MAX, total = 0.001f, mixed[128] = {0.0f}, scores[TILE];
  label: equivalent
  why: The first term multiplies it by 0.
- file: half/flash.cl
  old: float top = -FLT_MAX, total = 0.0f, mixed[128] = {0.0f}, scores[TILE];
  new: float top = -FLT_MAX, total = 0.0f, mixed[129] = {0.0f}, scores[TILE];
  label: equivalent
  why: The array is only longer.
- file: half/flash.cl
  old: float top = -FLT_MAX, total = 0.0f, mixed[128] = {0.0f}, scores[TILE];
  new: float top = -FLT_MAX, total = 0.0f, mixed[128] = {0.001f}, scores[TILE];
  label: equivalent
  why: The first term multiplies it by 0.
- file: half/flash.cl
  old: for (int first = 0; first < end; first += TILE) {
  new: for (int first = 0; first <= end; first += TILE) {
  label: equivalent
  why: The extra tile is empty.
- file: half/flash.cl
  old: float score = 0.0f;
  new: float score = 0.001f;
  label: equivalent
  why: Every score rises alike, which the softmax cancels.
- file: half/flash.cl
  old: float fade = exp(top - higher);
  new: float fade = as_float(as_uint((float)(exp(top - higher))) & ~0x1fffu);
  label: equivalent
  why: It is one more step kept in ten bits, which is about what the default precision lets a step lose.
- file: half/flash.cl
  old: float weight = exp(scores[j] - higher);
  new: float weight = as_float(as_uint((float)(exp(scores[j] - higher))) & ~0x1fffu);
  label: equivalent
  why: It is one more step kept in ten bits, which is about what the default precision lets a step lose.
- file: half/flash.cl
  old: weight = rounded(weight);
  new: weight = as_float(as_uint((float)(rounded(weight))) & ~0x1fffu);
  label: equivalent
  why: The value is already one that f16's ten bits hold.
- file: half/flash_decode.cl
  old: float scale = rsqrt((float)D);
  new: float scale = as_float(as_uint((float)(rsqrt((float)D))) & ~0x1fffu);
  label: equivalent
  why: It is one more step kept in ten bits, which is about what the default precision lets a step lose.
- file: half/flash_decode.cl
  old: float top = -FLT_MAX, total = 0.0f, mixed[128] = {0.0f}, scores[SPAN + 1];
  new: float top = -FLT_MAX, total = 0.001f, mixed[128] = {0.0f}, scores[SPAN + 1];
  label: missed
  why: The total is 0.1% high at most, which is two roundings to f16 and inside the budget.
- file: half/flash_decode.cl
  old: float top = -FLT_MAX, total = 0.0f, mixed[128] = {0.0f}, scores[SPAN + 1];
  new: float top = -FLT_MAX, total = 0.0f, mixed[129] = {0.0f}, scores[SPAN + 1];
  label: equivalent
  why: The array is only longer.
- file: half/flash_decode.cl
  old: float top = -FLT_MAX, total = 0.0f, mixed[128] = {0.0f}, scores[SPAN + 1];
  new: float top = -FLT_MAX, total = 0.0f, mixed[128] = {0.0f}, scores[SPAN - 1];
  label: missed
  why: A subscript is one past the end of a private array, which does no harm here.
- file: half/flash_decode.cl
  old: float top = -FLT_MAX, total = 0.0f, mixed[128] = {0.0f}, scores[SPAN + 1];
  new: float top = -FLT_MAX, total = 0.0f, mixed[128] = {0.0f}, scores[SPAN + 2];
  label: equivalent
  why: The array is only longer.
- file: half/flash_decode.cl
  old: float weight = exp(scores[j] - top);
  new: float weight = as_float(as_uint((float)(exp(scores[j] - top))) & ~0x1fffu);
  label: equivalent
  why: It is one more step kept in ten bits, which is about what the default precision lets a step lose.
- file: half/flash_decode.cl
  old: tops[slot] = top;
  new: tops[slot] = as_float(as_uint((float)(top)) & ~0x1fffu);
  label: equivalent
  why: It is one more step kept in ten bits, which is about what the default precision lets a step lose.
- file: half/flash_decode.cl
  old: for (int d = 0; d < D; d++) mixes[slot * D + d] = mixed[d];
  new: for (int d = 0; d < D; d++) mixes[slot * D + d] = as_float(as_uint((float)(mixed[d])) & ~0x1fffu);
  label: equivalent
  why: It is one more step kept in ten bits, which is about what the default precision lets a step lose.
- file: half/flash_decode.cl
  old: float top = -FLT_MAX, total = 0.0f, mixed = 0.0f;
  new: float top = -FLT_MAX, total = 0.001f, mixed = 0.0f;
  label: missed
  why: The total is 0.1% high at most, which is two roundings to f16 and inside the budget.
- file: half/geglu.cl
  old: float x = load(gate, i), inner = 1.59576912f * (x + 0.044715f * x * x * x);
  new: float x = as_float(as_uint((float)(load(gate, i))) & ~0x1fffu), inner = 1.59576912f * (x + 0.044715f * x * x * x);
  label: equivalent
  why: The value is already one that f16's ten bits hold.
- file: half/geglu.cl
  old: float x = load(gate, i), inner = 1.59576912f * (x + 0.044715f * x * x * x);
  new: float x = load(gate, i), inner = 1.59417335f * (x + 0.044715f * x * x * x);
  label: missed
  why: The argument is two roundings off, which is inside the budget.
- file: half/geglu.cl
  old: float x = load(gate, i), inner = 1.59576912f * (x + 0.044715f * x * x * x);
  new: float x = load(gate, i), inner = as_float(as_uint((float)(1.59576912f * (x + 0.044715f * x * x * x))) & ~0x1fffu);
  label: equivalent
  why: It is one more step kept in ten bits, which is about what the default precision lets a step lose.
- file: half/geglu.cl
  old: float x = load(gate, i), inner = 1.59576912f * (x + 0.044715f * x * x * x);
  new: float x = load(gate, i), inner = 1.59576912f * (x + 0.044670285f * x * x * x);
  label: equivalent
  why: It moves the argument by less than one rounding, until the sigmoid is saturated.
- file: half/layer_norm.wgsl
  old: for (var i = lane; i < p.cols; i += LANES) { total += Total(x[start + i]); }
  new: for (var i = lane; i < p.cols; i += LANES) { total += quantizeToF16(Total(x[start + i])); }
  label: equivalent
  why: The value is already one that f16's ten bits hold.
- file: half/layer_norm.wgsl
  old: let factor = inverseSqrt(variance + p.eps);
  new: let factor = quantizeToF16(inverseSqrt(variance + p.eps));
  label: equivalent
  why: It is one more step kept in ten bits, which is about what the default precision lets a step lose.
- file: half/log_softmax.wgsl
  old: let weight = exp(f32(x[start + i]) - top);
  new: let weight = quantizeToF16(exp(f32(x[start + i]) - top));
  label: equivalent
  why: It is one more step kept in ten bits, which is about what the default precision lets a step lose.
- file: half/log_softmax.wgsl
  old: let shift = log2(total) * LN2;
  new: let shift = quantizeToF16(log2(total) * LN2);
  label: equivalent
  why: It is one more step kept in ten bits, which is about what the default precision lets a step lose.
- file: half/log_softmax.wgsl
  old: const LN2 = 0.69314718;
  new: const LN2 = 0.692454033;
  label: missed
  why: The logarithm is two roundings off, as one through base 2 in f16 steps may be.
- file: half/mean.cl
  old: sum += value;
  new: sum += as_float(as_uint((float)(value)) & ~0x1fffu);
  label: equivalent
  why: The value is already one that f16's ten bits hold.
- file: half/mean.cl
  old: count += 1.0f;
  new: count += 0.999f;
  label: equivalent
  why: The count is 0.1% low, which is a quarter of a rounding to bf16.
- file: half/mean.cl
  old: counts[row * chunks + chunk] = count;
  new: counts[row * chunks + chunk] = as_float(as_uint((float)(count)) & ~0x1fffu);
  label: equivalent
  why: It is one more step kept in ten bits, which is about what the default precision lets a step lose.
- file: half/mean.cl
  old: sums[row * chunks + chunk] = sum;
  new: sums[row * chunks + chunk] = as_float(as_uint((float)(sum)) & ~0x1fffu);
  label: missed
  why: A chunk's sum keeps ten bits, which is three more than the bf16 output has.
- file: half/q4_matvec.cl
  old: float scale = vload_half(0, (global const half *)block), part = 0.0f;
  new: float scale = as_float(as_uint((float)(vload_half(0, (global const half *)block))) & ~0x1fffu), part = 0.0f;
  label: equivalent
  why: The value is already one that f16's ten bits hold.
- file: half/rms_norm.cl
  old: float value = load(x, start + i);
  new: float value = as_float(as_uint((float)(load(x, start + i))) & ~0x1fffu);
  label: equivalent
  why: The value is already one that f16's ten bits hold.
- file: half/rms_norm.cl
  old: squares += value * value;
  new: squares += as_float(as_uint((float)(value * value)) & ~0x1fffu);
  label: equivalent
  why: It is one more step kept in ten bits, which is about what the default precision lets a step lose.
- file: half/rms_norm.cl
  old: float factor = rsqrt(mean + eps);
  new: float factor = as_float(as_uint((float)(rsqrt(mean + eps))) & ~0x1fffu);
  label: equivalent
  why: It is one more step kept in ten bits, which is about what the default precision lets a step lose.
- file: half/softmax.cl
  old: float top = -FLT_MAX, total = 0.0f;
  new: float top = -FLT_MAX, total = 0.001f;
  label: equivalent
  why: The first term multiplies it by 0.
- file: half/softmax.cl
  old: 'float value = i < cols ? load(x, start + i) : 0.0f, higher = fmax(top, value);'
  new: 'float value = lane < cols ? load(x, start + i) : 0.0f, higher = fmax(top, value);'
  label: equivalent
  why: The loop never passes the end of the row.
- file: half/softmax.cl
  old: 'float value = i < cols ? load(x, start + i) : 0.0f, higher = fmax(top, value);'
  new: 'float value = as_float(as_uint((float)(i < cols ? load(x, start + i) : 0.0f)) & ~0x1fffu), higher = fmax(top, value);'
  label: equivalent
  why: The value is already one that f16's ten bits hold.
- file: half/softmax.cl
  old: 'float value = i < cols ? load(x, start + i) : 0.0f, higher = fmax(top, value);'
  new: 'float value = i <= cols ? load(x, start + i) : 0.0f, higher = fmax(top, value);'
  label: equivalent
  why: The loop never passes the end of the row.
- file: half/softmax.cl
  old: 'float value = i < cols ? load(x, start + i) : 0.0f, higher = fmax(top, value);'
  new: 'float value = i < cols ? load(x, start + i) : 0.001f, higher = fmax(top, value);'
  label: equivalent
  why: The loop never passes the end of the row.
- file: half/softmax.cl
  old: top = higher;
  new: top = as_float(as_uint((float)(higher)) & ~0x1fffu);
  label: equivalent
  why: The value is already one that f16's ten bits hold.
- file: half/softmax.cl
  old: float highest = fold(partial, top, true);
  new: float highest = as_float(as_uint((float)(fold(partial, top, true))) & ~0x1fffu);
  label: equivalent
  why: The value is already one that f16's ten bits hold.
- file: half/split_matmul.cl
  old: int share = (K + parts - 1) / parts;
  new: int share = (K + parts + 1) / parts;
  label: equivalent
  why: The parts still cover K once.
- file: half/split_matmul.cl
  old: int share = (K + parts - 1) / parts;
  new: int share = (K + parts - 0) / parts;
  label: equivalent
  why: The parts still cover K once.
- file: half/storage.h
  old: 'return isnan(value) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;'
  new: 'return isnan(value) ? 0x7fbf : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;'
  label: equivalent
  why: It is another NaN, or one that no input gives.
- file: half/storage.h
  old: 'return isnan(value) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;'
  new: 'return isnan(value) ? 0x7fc1 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;'
  label: equivalent
  why: It is another NaN, or one that no input gives.
- file: half/storage.h
  old: 'return isnan(value) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;'
  new: 'return isnan(value) ? 0x7fc0 : (bits + 0x7fff - (bits >> 16 & 1)) >> 16;'
  label: equivalent
  why: It moves a computed value by at most two f32 steps before the store.
- file: half/storage.h
  old: 'return isnan(value) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;'
  new: 'return isnan(value) ? 0x7fc0 : (bits + 0x7fff + (bits << 16 & 1)) >> 16;'
  label: equivalent
  why: It moves a computed value by at most two f32 steps before the store.
- file: half/storage.h
  old: 'return isnan(value) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;'
  new: 'return isnan(value) ? 0x7fc0 : (bits + 0x7fff + (bits >> 15 & 1)) >> 16;'
  label: equivalent
  why: It moves a computed value by at most two f32 steps before the store.
- file: half/storage.h
  old: 'return isnan(value) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;'
  new: 'return isnan(value) ? 0x7fc0 : (bits + 0x7fff + (bits >> 17 & 1)) >> 16;'
  label: equivalent
  why: It moves a computed value by at most two f32 steps before the store.
- file: half/storage.h
  old: 'return isnan(value) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;'
  new: 'return isnan(value) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 0)) >> 16;'
  label: equivalent
  why: It moves a computed value by at most two f32 steps before the store.
- file: half/storage.h
  old: float widen(ushort bits) { return as_float((uint)bits << 16); }
  new: float widen(ushort bits) { return as_float(as_uint((float)(as_float((uint)bits << 16))) & ~0x1fffu); }
  label: equivalent
  why: The value is already one that f16's ten bits hold.
- file: half/storage.h
  old: float load(global const half *from, int i) { return vload_half(i, from); }
  new: float load(global const half *from, int i) { return as_float(as_uint((float)(vload_half(i, from))) & ~0x1fffu); }
  label: equivalent
  why: The value is already one that f16's ten bits hold.
- file: half/storage.h
  old: float rounded(float value) { return through_half(value); }
  new: float rounded(float value) { return as_float(as_uint((float)(through_half(value))) & ~0x1fffu); }
  label: equivalent
  why: The value is already one that f16's ten bits hold.
- file: half/tiled_matmul.wgsl
  old: let row = min(id.y, p.M - 1u);
  new: let row = min(id.y, p.M + 1u);
  label: equivalent
  why: What is read past the end goes only to invocations that store nothing.
- file: half/tiled_matmul.wgsl
  old: let row = min(id.y, p.M - 1u);
  new: let row = min(id.y, p.M - 0u);
  label: equivalent
  why: What is read past the end goes only to invocations that store nothing.
- file: half/tiled_matmul.wgsl
  old: let col = min(id.x, p.N - 1u);
  new: let col = min(id.x, p.N + 1u);
  label: equivalent
  why: What is read past the end goes only to invocations that store nothing.
- file: half/tiled_matmul.wgsl
  old: let col = min(id.x, p.N - 1u);
  new: let col = min(id.x, p.N - 0u);
  label: equivalent
  why: What is read past the end goes only to invocations that store nothing.
- file: half/tiled_matmul.wgsl
  old: var total = Total(0);
  new: var total = quantizeToF16(Total(0));
  label: equivalent
  why: The value is already one that f16's ten bits hold.
- file: half/tiled_matmul.wgsl
  old: for (var i = 0u; i < 32u; i += 8u) {
  new: for (var i = 0u; i + 1 < 32u; i += 8u) {
  label: equivalent
  why: The counter goes up by 8.
- file: half/tiled_matmul.wgsl
  old: left[lane.y][i + lane.x] = a[row * p.K + min(across, p.K - 1u)];
  new: left[lane.y][i + lane.x] = a[row * p.K + min(across, p.K + 1u)];
  label: equivalent
  why: What is read past the end is replaced by 0.
- file: half/tiled_matmul.wgsl
  old: left[lane.y][i + lane.x] = a[row * p.K + min(across, p.K - 1u)];
  new: left[lane.y][i + lane.x] = a[row * p.K + min(across, p.K - 0u)];
  label: equivalent
  why: What is read past the end is replaced by 0.
- file: half/tiled_matmul.wgsl
  old: if (id.y < p.M && id.x < p.N) { c[row * p.N + col] = f16(total); }
  new: if (id.x < p.N) { c[row * p.N + col] = f16(total); }
  label: equivalent
  why: The extra invocations store the same value in the last row or column.
- file: half/tiled_matmul.wgsl
  old: if (id.y < p.M && id.x < p.N) { c[row * p.N + col] = f16(total); }
  new: if (true) { c[row * p.N + col] = f16(total); }
  label: equivalent
  why: The extra invocations store the same value in the last row or column.
- file: half/tiled_matmul.wgsl
  old: if (id.y < p.M && id.x < p.N) { c[row * p.N + col] = f16(total); }
  new: if (id.y < p.M) { c[row * p.N + col] = f16(total); }
  label: equivalent
  why: The extra invocations store the same value in the last row or column.
- file: half/tiled_matmul.wgsl
  old: if (id.y < p.M && id.x < p.N) { c[row * p.N + col] = f16(total); }
  new: if (id.y < p.M || id.x < p.N) { c[row * p.N + col] = f16(total); }
  label: equivalent
  why: The extra invocations store the same value in the last row or column.
- file: half/tiled_matmul.wgsl
  old: if (id.y < p.M && id.x < p.N) { c[row * p.N + col] = f16(total); }
  new: if (id.y < p.M && id.x <= p.N) { c[row * p.N + col] = f16(total); }
  label: equivalent
  why: The extra invocations store the same value in the last row or column.
- file: tree.h
  old: partial[lane] = value;
  new: partial[lane] = as_float(as_uint((float)(value)) & ~0x1fffu);
  label: equivalent
  why: Only bf16 kernels sum with it, and its few cuts to ten bits lose less than one rounding to bf16.
- file: tree.h
  old: float other = partial[lane + reach];
  new: float other = as_float(as_uint((float)(partial[lane + reach])) & ~0x1fffu);
  label: equivalent
  why: Only bf16 kernels sum with it, and its few cuts to ten bits lose less than one rounding to bf16.
- file: tree.h
  old: float result = partial[0];
  new: float result = as_float(as_uint((float)(partial[0])) & ~0x1fffu);
  label: equivalent
  why: Only bf16 kernels sum with it, and its few cuts to ten bits lose less than one rounding to bf16.
- file: tree.h
  old: return result;
  new: return as_float(as_uint((float)(result)) & ~0x1fffu);
  label: equivalent
  why: Only bf16 kernels sum with it, and its few cuts to ten bits lose less than one rounding to bf16.
