void add_to(volatile global float *target, float value) {
#ifdef NOT_ATOMIC
  *target += value;
#else
  uint expected, seen = 0;
  do {
    expected = seen;
    seen = atomic_cmpxchg((volatile global uint *)target, expected, as_uint(as_float(expected) + value));
  } while (seen != expected);
#endif
}
