// The sum or maximum of one value from each of a work-group's LANES threads. All of them get the result.
float reduce(local float *partial, float value, bool maximum) {
  uint lane = get_local_id(0);
  partial[lane] = value;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint step = LANES / 2; step > 0; step /= 2) {
    if (lane < step) {
      float other = partial[lane + step];
      partial[lane] = maximum ? fmax(partial[lane], other) : partial[lane] + other;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  float result = partial[0];
  barrier(CLK_LOCAL_MEM_FENCE);
  return result;
}
