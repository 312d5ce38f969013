// Attention in three passes: scores = scale Q K^T, a softmax of each row, then y = scores V.
#define TILE 12
#define LANES 32
#include "../reduce.h"

uint tiles(uint size) { return (size + TILE - 1) / TILE; }

// This group's tile as (column, row, head). Only its flat number survives a reshaped grid.
uint3 locate(uint across, uint down) {
  uint flat = get_group_id(0) + get_num_groups(0) * (get_group_id(1) + get_num_groups(1) * get_group_id(2));
  return (uint3)(flat % across, flat / across % down, flat / (across * down));
}

// One element of the product of two tiles, to which each thread brings one element of each.
float product(local float *left, local float *right, float a, float b) {
  uint x = get_local_id(0), y = get_local_id(1);
  left[y * TILE + x] = a;
  right[y * TILE + x] = b;
  barrier(CLK_LOCAL_MEM_FENCE);
  float sum = 0;
  for (uint i = 0; i < TILE; i++) sum += left[y * TILE + i] * right[i * TILE + x];
  barrier(CLK_LOCAL_MEM_FENCE);
  return sum;
}

kernel void score(global const float *q, global const float *k, global float *scores,
                  uint B, uint H, uint G, uint S, uint T, uint D, float scale) {
  local float left[TILE * TILE], right[TILE * TILE];
  uint3 tile = locate(tiles(T), tiles(S));
  if (tile.z >= B * H) return;
  uint2 id = (uint2)(get_local_id(0), get_local_id(1)), at = tile.xy * TILE + id;
  float sum = 0;
  for (uint d = 0; d < D; d += TILE) {
    float a = at.y < S && d + id.x < D ? q[(tile.z * S + at.y) * D + d + id.x] : 0;
    float b = at.x < T && d + id.y < D ? k[(tile.z / G * T + at.x) * D + d + id.y] : 0;
    sum += product(left, right, a, b);
  }
  if (at.y < S && at.x < T) scores[(tile.z * S + at.y) * T + at.x] = sum * scale;
}

kernel void normalise(global float *scores, uint B, uint H, uint S, uint T) {
  local float partial[LANES];
  uint3 tile = locate(1, S);
  if (tile.z >= B * H) return;
  global float *row = scores + (tile.z * S + tile.y) * T;
  uint lane = get_local_id(0);
  float top = -INFINITY, total = 0;
  for (uint j = lane; j < T; j += LANES) top = fmax(top, row[j]);
  top = reduce(partial, top, true);
  for (uint j = lane; j < T; j += LANES) total += exp(row[j] - top);
  total = reduce(partial, total, false);
  for (uint j = lane; j < T; j += LANES) row[j] = exp(row[j] - top) / total;
}

kernel void combine(global const float *scores, global const float *v, global float *y,
                    uint B, uint H, uint G, uint S, uint T, uint D) {
  local float left[TILE * TILE], right[TILE * TILE];
  uint3 tile = locate(tiles(D), tiles(S));
  if (tile.z >= B * H) return;
  uint2 id = (uint2)(get_local_id(0), get_local_id(1)), at = tile.xy * TILE + id;
  float sum = 0;
  for (uint j = 0; j < T; j += TILE) {
    float a = at.y < S && j + id.x < T ? scores[(tile.z * S + at.y) * T + j + id.x] : 0;
    float b = at.x < D && j + id.y < T ? v[(tile.z / G * T + j + id.y) * D + at.x] : 0;
    sum += product(left, right, a, b);
  }
  if (at.y < S && at.x < D) y[(tile.z * S + at.y) * D + at.x] = sum;
}
