// The sum or maximum of one value from each of a workgroup's LANES threads. All of them get the result.
var<workgroup> partial: array<f32, LANES>;

fn reduce(lane: u32, value: f32, maximum: bool) -> f32 {
  partial[lane] = value;
  workgroupBarrier();
  for (var step = LANES / 2u; step > 0u; step /= 2u) {
    if (lane < step) {
      let other = partial[lane + step];
      partial[lane] = select(partial[lane] + other, max(partial[lane], other), maximum);
    }
    workgroupBarrier();
  }
  let result = partial[0];
  workgroupBarrier();
  return result;
}
