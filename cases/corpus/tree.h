// Folds one value from each of LANES work-items, and gives all of them the result.
#define LANES 64

float fold(local float *partial, float value, bool largest) {
  int lane = get_local_id(0);
  partial[lane] = value;
  for (int reach = LANES / 2; reach > 0; reach /= 2) {
#ifdef LOCKSTEP
    if (reach >= 32)
#endif
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < reach) {
      float other = partial[lane + reach];
      partial[lane] = largest ? fmax(partial[lane], other) : partial[lane] + other;
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  float result = partial[0];
#ifndef SCRATCH_REUSED
  barrier(CLK_LOCAL_MEM_FENCE);
#endif
  return result;
}
