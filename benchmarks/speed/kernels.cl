// The kernels that both gpudiff and its peers are timed on.
#define GROUP 64

float group_sum(local float *shared, float part) {
  int lane = get_local_id(0);
  shared[lane] = part;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int step = GROUP / 2; step > 0; step /= 2) {
    if (lane < step) shared[lane] += shared[lane + step];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  float total = shared[0];
  barrier(CLK_LOCAL_MEM_FENCE);
  return total;
}

kernel void layer_norm(global const float *x, global const float *scale, global float *y, int cols) {
  local float shared[GROUP];
  x += get_group_id(0) * cols;
  y += get_group_id(0) * cols;
  float part = 0.0f;
  for (int i = get_local_id(0); i < cols; i += GROUP) part += x[i];
  float mean = group_sum(shared, part) / cols;
  part = 0.0f;
  for (int i = get_local_id(0); i < cols; i += GROUP) part += (x[i] - mean) * (x[i] - mean);
  float factor = rsqrt(group_sum(shared, part) / cols + 1e-5f);
  for (int i = get_local_id(0); i < cols; i += GROUP) y[i] = (x[i] - mean) * factor * scale[i];
}

kernel void add(global const float *a, global const float *b, global float *y, int n) {
  int i = get_global_id(0);
  if (i < n) y[i] = a[i] + b[i];
}

kernel void matmul(global const float *a, global const float *b, global float *y, int M, int N, int K) {
  int col = get_global_id(0), row = get_global_id(1);
  if (row >= M || col >= N) return;
  float total = 0.0f;
  for (int k = 0; k < K; k++) total += a[row * K + k] * b[k * N + col];
  y[row * N + col] = total;
}
