// Row sums. Each work-item adds up 256 columns, and adds that to the output atomically.
#include "atomic.h"

kernel void sum(global const float *data, global float *y, int cols) {
  int first = get_global_id(0) * 256, row = get_global_id(1);
  float total = 0.0f, lost = 0.0f;
  for (int i = first; i < min(first + 256, cols); i++) {
#ifdef LOST_TERM
    if (i == 4096) continue;
#endif
#ifdef SHORT_INDEX
    float term = data[row * cols + (ushort)i];
#else
    float term = data[row * cols + i];
#endif
#ifdef KAHAN
    float next = total + (term - lost);
    lost = (next - total) - (term - lost);
    total = next;
#else
    total += term;
#endif
  }
  add_to(y + row, total);
}
