// Folds one value from each of LANES invocations, and gives all of them the result.
const LANES = 64u;
var<workgroup> partial: array<f32, LANES>;

fn fold(lane: u32, value: f32, largest: bool) -> f32 {
  partial[lane] = value;
  for (var reach = LANES / 2u; reach > 0u; reach /= 2u) {
    workgroupBarrier();
    if (lane < reach) {
      let other = partial[lane + reach];
      partial[lane] = select(partial[lane] + other, max(partial[lane], other), largest);
    }
  }
  workgroupBarrier();
  let result = partial[0];
  workgroupBarrier();
  return result;
}
