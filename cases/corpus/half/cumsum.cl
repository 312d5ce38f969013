// One pass sums each tile. The next adds up the tiles before its own, and scans on from there.
#include "storage.h"
#define TILE 256

kernel void add_tile(global const STORED *x, global float *sums, int cols, int tiles) {
  int tile = get_global_id(0), row = get_global_id(1), end = min((tile + 1) * TILE, cols);
#ifdef EXCLUSIVE_TILE_SUMS
  end--;
#endif
  float sum = 0.0f;
  for (int i = tile * TILE; i < end; i++) sum += load(x, row * cols + i);
  sums[row * tiles + tile] = sum;
}

kernel void scan(global const STORED *x, global const float *sums, global STORED *y, int cols, int tiles) {
  int tile = get_global_id(0), row = get_global_id(1), first = 0;
#ifdef SHORT_LOOKBACK
  first = max(tile - 32, 0);
#endif
  float total = 0.0f;
  for (int before = first; before < tile; before++) {
    total += sums[row * tiles + before];
#ifdef HALF_CARRY
    total = rounded(total);
#endif
  }
  for (int i = tile * TILE; i < min((tile + 1) * TILE, cols); i++) {
    total += load(x, row * cols + i);
    store(y, row * cols + i, total);
  }
}
