"""Correct kernels in the styles that people write, for `gpudiff new`. A file's name is all that it is told."""

WGSL_XY = """
@group(0) @binding(0) var<storage, read> input: array<f32>;
@group(0) @binding(1) var<storage, read_write> output: array<f32>;
"""

PLAIN = {
    "relu.wgsl": WGSL_XY
    + """
    @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
      if (id.x >= arrayLength(&input)) { return; }
      output[id.x] = max(input[id.x], 0.0);
    }""",
    "gelu.wgsl": """
    struct Data { values: array<f32> }
    struct Params { size: u32, pad0: u32, pad1: vec2u }
    @group(0) @binding(0) var<storage, read_write> data: Data;
    @group(0) @binding(1) var<uniform> params: Params;
    @compute @workgroup_size(128) fn main(@builtin(global_invocation_id) gid: vec3<u32>) {
      let i = gid.x;
      if (i < params.size) {
        let v = data.values[i];
        data.values[i] = 0.5 * v * (1.0 + tanh(clamp(0.7978845608 * (v + 0.044715 * v * v * v), -12.0, 12.0)));
      }
    }""",
    "softmax_rows.wgsl": WGSL_XY
    + """
    @group(0) @binding(2) var<uniform> shape: vec2<u32>;
    @compute @workgroup_size(32) fn main(@builtin(global_invocation_id) gid: vec3<u32>) {
      let row = gid.x;
      if (row >= shape.x) { return; }
      let base = row * shape.y;
      var top = input[base];
      for (var j = 1u; j < shape.y; j++) { top = max(top, input[base + j]); }
      var total = 0.0;
      for (var j = 0u; j < shape.y; j = j + 1u) { total += exp(input[base + j] - top); }
      for (var j = 0u; j < shape.y; j += 1u) { output[base + j] = exp(input[base + j] - top) / total; }
    }""",
    "rmsnorm.wgsl": WGSL_XY
    + """
    struct Params { dim: u32, epsilon: f32 }
    @group(0) @binding(2) var<storage, read> weight: array<f32>;
    @group(0) @binding(3) var<uniform> p: Params;
    const WG = 64u;
    var<workgroup> part: array<f32, WG>;
    @compute @workgroup_size(WG)
    fn main(@builtin(workgroup_id) wid: vec3u, @builtin(local_invocation_index) lane: u32) {
      let start = wid.x * p.dim;
      for (var c = lane; c < p.dim; c += WG) { part[lane] += input[start + c] * input[start + c]; }
      for (var s = WG / 2u; s > 0u; s >>= 1u) {
        workgroupBarrier();
        if (lane < s) { part[lane] += part[lane + s]; }
      }
      workgroupBarrier();
      let factor = inverseSqrt(part[0] / f32(p.dim) + p.epsilon);
      for (var c = lane; c < p.dim; c += WG) { output[start + c] = input[start + c] * factor * weight[c]; }
    }""",
    "matmul_tiled.wgsl": """
    struct Dims { M: u32, K: u32, N: u32 }
    @group(0) @binding(0) var<uniform> dims: Dims;
    @group(0) @binding(1) var<storage, read> B: array<f32>;
    @group(0) @binding(2) var<storage, read> A: array<f32>;
    @group(0) @binding(3) var<storage, read_write> C: array<f32>;
    var<workgroup> left: array<array<f32, 8>, 8>;
    var<workgroup> right: array<array<f32, 8>, 8>;
    @compute @workgroup_size(8, 8)
    fn main(@builtin(workgroup_id) wid: vec3u, @builtin(local_invocation_id) lid: vec3u) {
      let row = wid.y * 8u + lid.y;
      let col = wid.x * 8u + lid.x;
      var sum = 0.0;
      for (var t = 0u; t < dims.K; t += 8u) {
        left[lid.y][lid.x] = select(0.0, A[row * dims.K + t + lid.x], row < dims.M && t + lid.x < dims.K);
        right[lid.y][lid.x] = select(0.0, B[(t + lid.y) * dims.N + col], col < dims.N && t + lid.y < dims.K);
        workgroupBarrier();
        for (var k = 0u; k < 8u; k++) { sum += left[lid.y][k] * right[k][lid.x]; }
        workgroupBarrier();
      }
      if (row < dims.M && col < dims.N) { C[row * dims.N + col] = sum; }
    }""",
    "vector_add.cl": """
    __kernel void vadd(__global const float *a, __global const float *b, __global float *c) {
      int i = get_global_id(0);
      c[i] = a[i] + b[i];
    }""",
    "sub.cl": """
    kernel void sub(global half *out, global const half *rhs, global const half *lhs, const uint count) {
      for (size_t i = get_global_id(0); i < count; i += get_global_size(0))
        vstore_half(vload_half(i, lhs) - vload_half(i, rhs), i, out);
    }""",
    "layer_norm.cl": """
    kernel void layerNorm(global const float *in, global const float *beta, global const float *gamma,
                          global float *out, int n, int d) {
      int r = get_global_id(0);
      if (r >= n) return;
      in += r * d;
      global float *row = &out[r * d];
      float mean = 0, var = 0;
      for (int i = 0; i < d; ++i) mean += in[i];
      mean /= d;
      for (int i = 0; i < d; ++i) var += (in[i] - mean) * (in[i] - mean);
      for (int i = 0; i < d; ++i) row[i] = (in[i] - mean) * rsqrt(var / d + 1e-6f) * gamma[i] + beta[i];
    }""",
    "row_sum.cl": """
    kernel void row_sum(global const float *x, global float *y, local float *part, int width) {
      const int lane = get_local_id(0), row = get_group_id(0);
      float sum = 0;
      for (int i = lane; i < width; i += get_local_size(0)) sum += x[row * width + i];
      part[lane] = sum;
      for (int s = get_local_size(0) / 2; s > 0; s /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane < s) part[lane] += part[lane + s];
      }
      if (lane == 0) y[row] = part[0];
    }""",
    "row_max.cl": """
    #define LANES 32
    kernel void row_max(global const float *x, global float *y, int cols) {
      local float part[LANES];
      int lane = get_local_id(0), row = get_group_id(0);
      float top = -INFINITY;
      for (int tile = 0; tile * LANES < cols; tile++) {
        int i = tile * LANES + lane;
        if (i < cols) top = fmax(top, x[row * cols + i]);
      }
      part[lane] = top;
      barrier(CLK_LOCAL_MEM_FENCE);
      for (int k = 0; k < LANES; k++) top = fmax(top, part[k]);
      if (lane == 0) y[row] = top;
    }""",
    # Here N is the summed length.
    "gemm.cl": """
    kernel void gemm(int M, int N, int K, global const float *A, global const float *B, global float *C) {
      int i = get_global_id(0), j = get_global_id(1);
      if (i >= M || j >= K) return;
      for (int k = 0; k < N; k++) C[i * K + j] += A[i * N + k] * B[k * K + j];
    }""",
    "matmul.cl": """
    kernel void matmul(global const float *a, global const float *b, global float *c, int width) {
      int col = get_global_id(0), row = get_global_id(1);
      float sum = 0;
      for (int k = 0; k < width; k++) sum += a[row * width + k] * b[k * width + col];
      c[row * width + col] = sum;
    }""",
    "silu.cu": """
    #include <iostream>
    __global__ void silu_kernel(const float *__restrict__ x, float *__restrict__ y, int N) {
      int i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i < N) y[i] = x[i] / (1.0f + expf(-x[i]));
    }
    int main() { silu_kernel<<<1, 1>>>(nullptr, nullptr, 0); std::cout << "done {"; }""",
    "softmax.cu": """
    #define BLOCK 128
    __global__ void softmax(float *out, const float *in, int rows, int cols) {
      __shared__ float part[BLOCK];
      const float *x = in + (size_t)blockIdx.x * cols;
      float top = -INFINITY, sum = 0;
      for (int i = 0; i < cols; i++) top = fmaxf(top, x[i]);
      for (int i = threadIdx.x; i < cols; i += BLOCK) sum += expf(x[i] - top);
      part[threadIdx.x] = sum;
      __syncthreads();
      sum = 0;
      for (int t = 0; t < BLOCK; t++) sum += part[t];
      for (int i = threadIdx.x; i < cols; i += BLOCK) out[blockIdx.x * cols + i] = expf(x[i] - top) / sum;
    }""",
    "neg.cu": """
    #include <cublas_v2.h>
    typedef __nv_bfloat16 item;
    template <class T> struct Sign { static __device__ float flip(float a) { return -a; } };
    template <class T> constexpr bool is_void_v = false;
    using Step = float (*)(float);
    template <class T> __device__ void negate(const T *from, T *to, int n, Step) {
      int i = blockIdx.x * blockDim.x + threadIdx.x;
      const T *own = from + i;
      if (i < n && !is_void_v<T>) to[i] = Sign<T>::flip(own[0]);
    }
    __global__ void neg(const item *in, item *out, int count) { negate<item>(in, out, count, nullptr); }""",
    "sgemm.cu": """
    constexpr int TILE = 16;
    __global__ void sgemm_tiled(const float *A, const float *B, float *C, int M, int N, int K) {
      __shared__ float left[TILE][TILE], right[TILE][TILE];
      int tx = threadIdx.x, ty = threadIdx.y;
      int row = blockIdx.y * TILE + ty, col = blockIdx.x * TILE + tx;
      float sum = 0;
      for (int t = 0; t < K / TILE; ++t) {
        left[ty][tx] = A[row * K + t * TILE + tx];
        right[ty][tx] = B[(t * TILE + ty) * N + col];
        __syncthreads();
        for (int k = 0; k < TILE; ++k) sum += left[ty][k] * right[k][tx];
        __syncthreads();
      }
      C[row * N + col] = sum;
    }""",
}
