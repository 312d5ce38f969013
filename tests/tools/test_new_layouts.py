"""gpudiff new on kernels with offsets, strides, vectors, helper functions and switches."""

import random
from fractions import Fraction

import pytest
from support.kernel_cases import check, tally  # noqa: F401

from gpudiff.tools.scaffold import new_case
from gpudiff.tools.scaffold.polynomial import ONE, difference, number, operands, quotient, remainder, symbol

# ruff: noqa: F811

WGSL_IO = """
@group(0) @binding(0) var<storage, read> src: array<f32>;
@group(0) @binding(1) var<storage, read_write> dst: array<f32>;
@group(0) @binding(2) var<uniform> p: Params;
"""

# Each kernel is correct, and is named after its op. With it go lines that its case must have.
KERNELS = {
    "sub.cl": (
        """
        #define AT(base, bytes) (*(global float *)(base + (bytes)))
        kernel void k(global char *src0, ulong offset0, global char *src1, ulong offset1, global char *dst,
                      ulong offsetd, int ne0, int ne11, ulong nb00, ulong nb01, ulong nb02, ulong nb11, ulong nb12,
                      ulong nb1, ulong nb2) {
          const int line = get_group_id(0), page = get_group_id(1);
          src0 += offset0 + line * nb01 + page * nb02;
          src1 += offset1 + line % ne11 * nb11 + page * nb12;
          global float *out = (global float *)(dst + offsetd + line * nb1 + page * nb2);
          for (int i = get_local_id(0); i < ne0; i += get_local_size(0))
            out[i] = AT(src0, i * nb00) - AT(src1, i * sizeof(float));
        }""",
        [
            "a: {shape: [batch, rows, cols], layout: any}",
            "nb01: a.stride(1) * 4",
            "ne11: b.dim(1)",
            "broadcast: [0, 2]",
        ],
    ),
    "softmax.cl": (
        """
        kernel void k(global const float *x, global float *y, int rows, int cols) {
          int row = get_global_id(0) >> 3, lane = get_local_id(0) & 7;
          if (row >= rows) return;
          float top = -INFINITY, sum = 0;
          for (int c = 0; c < cols; c++) top = fmax(top, x[row * cols + c]);
          for (int c = 0; c < cols; c++) sum += exp(x[row * cols + c] - top);
          for (int c = lane; c < cols; c += 8) y[row * cols + c] = exp(x[row * cols + c] - top) / sum;
        }""",
        ["groups: [ceil(rows / 8)]", "group_size: [64]"],
    ),
    "identity.cl": (
        """
        kernel void k(global const half *x, global half *y, int n) {
          int i = get_global_id(0) * 8;
          if (i < n) *(global float4 *)(y + i) = *(global const float4 *)(x + i);
        }""",
        ["n: {min: 8, multiple_of: 8}", "x: {shape: [n], dtype: f16}"],
    ),
    "log_softmax.cl": (
        """
        kernel void k(global const float *x, global float *y, int B, int T, int C) {
          typedef struct { float top, sum; } Unused;
          int row = get_global_id(0);
          if (row >= B * T) return;
          float top = -INFINITY, sum = 0;
          for (int c = 0; c < C; c++) top = fmax(top, x[row * C + c]);
          for (int c = 0; c < C; c++) sum += exp(x[row * C + c] - top);
          for (int c = 0; c < C; c++) y[row * C + c] = x[row * C + c] - top - log(sum);
        }""",
        ["B: 1", "T: rows"],
    ),
    "neg.cl": (
        """
        kernel void k(global const float4 *in, int in_offset, global float4 *out, int out_offset, int quads) {
          int i = get_global_id(0);
          if (i < quads) *(out + out_offset + i) = -in[in_offset + i];
        }""",
        ["n: {min: 4, multiple_of: 4}", "in_offset: x.offset // 4", "quads: n // 4"],
    ),
    "abs.cl": (
        """
        kernel void k(global const float *x, global float *y, int n) {
          int i = get_global_id(0);
          if (i < n / 4) vstore4(fabs(vload4(i, x)), i, y);
          if (i == 0) for (int j = n / 4 * 4; j < n; j++) y[j] = fabs(x[j]);
        }""",
        ["n: {min: 1}"],
    ),
    "reduce_max.wgsl": (
        WGSL_IO
        + """
        struct Params { offset_src: u32, stride_src1: u32, stride_src2: u32, n_cols: u32, height: u32, lines: u32 }
        fn start(line: u32) -> u32 {
          let page = line / p.height;
          return p.offset_src + page * p.stride_src2 + (line - page * p.height) * p.stride_src1;
        }
        @compute @workgroup_size(8)
        fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
          let line = id.x + id.y * groups.x * 8u;
          if line >= p.lines { return; }
          var top = src[start(line)];
          var c = 1u;
          loop { if c >= p.n_cols { break; } top = max(top, src[start(line) + c]); continuing { c++; } }
          dst[line] = top;
        }""",
        ["data: {shape: [batch, rows, cols], layout: rows}", "height: rows", "threads: [batch * rows]"],
    ),
    "reduce_sum.cl": (
        """
        kernel void k(global const float *x, global float *y, int rows, int cols) {
          int c = get_global_id(0);
          if (c >= cols) return;
          float sum = 0;
          for (int r = 0; r < rows; r++, x += cols) sum += x[c];
          y[c] = sum;
        }""",
        ["axes: 0", "threads: [cols]"],
    ),
    "matmul.cl": (
        """
        kernel void k(int m, int n, int depth, float alpha, global const float *A, int lda, global const float *B,
                      global const float *bias, global float *C, int ldc, int has_mask, global const float *mask) {
          int col = get_global_id(0), first = 2 * get_global_id(1);
          for (int row = first; row < min(first + 2, m) && col < n; row++) {
            float sum = bias != NULL ? bias[col] : 0.0f;
            for (int i = 0; i < depth; i++) sum += A[row * lda + i] * B[col * depth + i];
            C[row * ldc + col] = alpha * (has_mask ? sum * mask[col] : sum);
          }
        }""",
        ["b: {shape: [K, N], layout: {strides: [1, K]}}", "lda: a.stride(0)", "bias: null", "has_mask: 0", "alpha: 1"],
    ),
    "gemm.cl": (
        """
        kernel void k(int m, int n, int d, float alpha, global const float *A, global const float *B, float beta,
                      global float *C) {
          int i = get_global_id(1), j = get_global_id(0);
          if (i >= m || j >= n) return;
          float sum = 0;
          for (int t = 0; t < d; t++) sum += A[i * d + t] * B[t * n + j];
          C[i * n + j] = alpha * sum + beta * C[i * n + j];
        }""",
        ["y: {into: c}", "alpha: 0.75", "beta: 0.75"],
    ),
    "clip.cl": (
        "kernel void k(global float *x, float min, float max) { x += get_global_id(0); *x = clamp(*x, min, max); }",
        ["min: -0.5", "max: 1.5"],
    ),
    "argmax.cl": (
        """
        kernel void k(global const float *x, global int *y, int cols) {
          int r = get_global_id(0), best = 0;
          float top = x[r * cols];
          for (int c = 1; c < cols; c++) if (x[r * cols + c] > top) { top = x[r * cols + c]; best = c; }
          y[r] = best;
        }""",
        ["y: {dtype: i32}", "axis: -1"],
    ),
    "swiglu.cl": (
        """
        float swish(float v) { return v / (1 + exp(-v)); }
        kernel void k(global const float *p, global const float *q, global float *y, int n) {
          int i = get_global_id(0);
          if (i < n) y[i] = p[i] * swish(q[i]);
        }""",
        ["p: up", "q: gate"],
    ),
    "add.cl": (
        """
        kernel void k(global float *h, global const float *bias, int total, int width) {
          int i = get_global_id(0);
          if (i < total) h[i] += bias[i % width];
        }""",
        ["b: {shape: [cols]}", "total: cols * rows", "y: {into: a}"],
    ),
    "gather.cl": (
        """
        kernel void k(global const int *tokens, global const float *table, global float *y, int width) {
          int t = get_group_id(0);
          for (int c = get_local_id(0); c < width; c += 32) y[t * width + c] = table[tokens[t] * width + c];
        }""",
        ["data: {shape: [entries, cols]}", "indices: {shape: [rows], dtype: i32}", "group_size: [32]"],
    ),
    "transpose.wgsl": (
        WGSL_IO
        + """
        struct Params { shape: vec2u }
        @compute @workgroup_size(4, 4) fn main(@builtin(global_invocation_id) id: vec3u) {
          if (id.y < p.shape[0] && id.x < p.shape[1]) { dst[id.x * p.shape.x + id.y] = src[id.y * p.shape.y + id.x]; }
        }""",
        ["perm: [1, 0]", "shape: [rows, cols]"],
    ),
    "lp_norm.cl": (
        """
        kernel void k(global float *x, int cols, float eps) {
          x += get_global_id(0) * cols;
          float sum = 0;
          for (int c = 0; c < cols; c++) sum += x[c] * x[c];
          for (int c = 0; c < cols; c++) x[c] *= 1 / fmax(sqrt(sum), eps);
        }""",
        ["p: 2", "eps: 1e-12", "y: {into: x}"],
    ),
    "rms_norm.cl": (
        """
        kernel void k(global float *out, global float *rstd, global const float *inp, global const float *w, int C) {
          int r = get_global_id(0);
          float sum = 0;
          for (int c = 0; c < C; c++) sum += inp[r * C + c] * inp[r * C + c];
          float factor = rstd[r] = rsqrt(sum / C + 1e-6f);
          for (int c = 0; c < C; c++) out[r * C + c] = inp[r * C + c] * factor * w[c];
        }""",
        ["rstd_: {shape: [rows, 1], dtype: f32}", "w: scale", "eps: 1e-06"],
    ),
}


def drafted(write, name, text):
    return new_case(write(name, text), name.partition(".")[0], None, {}).text


def lines_of(case):
    return {line.partition("#")[0].strip() for line in case.splitlines()}


@pytest.mark.parametrize("name", KERNELS)
def test_a_correct_kernel_passes_as_written(name, write, check):
    source, lines = KERNELS[name]
    case = drafted(write, name, source)
    assert set(lines) <= lines_of(case), case
    checks = check(case, {}, effort="quick")
    assert tally(checks).keys() <= {"pass", "weak"}, [c.message for c in checks if c.status == "fail"]
    assert tally(checks)["pass"] > 10


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("sub.cl", "dst + offsetd +", "dst +"),
        ("sub.cl", "i < ne0", "i <= ne0"),
        ("reduce_max.wgsl", "p.offset_src + page", "page"),
        ("matmul.cl", "col < n", "col <= n"),
    ],
)
def test_a_fault_is_found(name, right, wrong, write, check):
    assert right in KERNELS[name][0]
    checks = check(drafted(write, name, KERNELS[name][0].replace(right, wrong)), {}, effort="quick")
    assert any(c.status == "fail" for c in checks)


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("sub.cl", "line * nb01 + page * nb02", "line * nb02 + page * nb01"),
        ("sub.cl", "line * nb1 +", "line * nb01 +"),
        ("sub.cl", "page * nb02", "page * nb01"),
        ("sub.cl", "dst + offsetd", "dst + offset0"),
        ("matmul.cl", "row * ldc", "row * lda"),
        ("matmul.cl", "row * ldc", "row * n"),
        ("reduce_sum.cl", "r < rows", "r < cols"),
        ("gemm.cl", "alpha * sum", "sum"),
        ("add.cl", "h[i] +=", "h[i % width] +="),
        ("neg.cl", "out + out_offset + i", "out + out_offset + 2 * i"),
    ],
)
def test_a_mix_up_never_passes(name, right, wrong, write, check):
    assert right in KERNELS[name][0]
    case = drafted(write, name, KERNELS[name][0].replace(right, wrong))
    assert "TODO" in case or any(c.status == "fail" for c in check(case, {}, effort="quick")), case


def test_names_bind_the_strides_of_an_op_whose_axes_it_cannot_read(write):
    source = """
    kernel void k(global const char *src0, ulong offset0, global float *dst, int dst_offset, int ne00, ulong nb01) {
      int i = get_global_id(0);
      dst[dst_offset + i] = *(global half *)(src0 + offset0 + i / ne00 * nb01);
    }"""
    wanted = {"offset0: x.offset * 2", "dst_offset: y.offset", "ne00: x.dim(-1)", "nb01: x.stride(-2) * 2"}
    assert wanted | {"groups: TODO"} <= lines_of(drafted(write, "tile.cl", source))


def test_an_output_that_goes_to_an_unknown_function_is_not_cleared(write):
    source = "kernel void k(global const float *x, global float *y) { store_negated(y + get_global_id(0), x[0]); }"
    case = drafted(write, "neg.cl", source)
    assert "groups: TODO" in case and "zeroed" not in case


def test_the_command_names_what_narrows_the_checks(cli, write):
    output = cli("new", write("k.cl", KERNELS["matmul.cl"][0]), "--op", "matmul").output
    assert "the kernel takes it transposed" in output and "has_mask: 0 # note: only this value is checked" in output


def test_a_variable_with_no_binding_is_an_error(cli, write):
    done = cli("new", write("k.wgsl", KERNELS["transpose.wgsl"][0].replace("@group(0) @binding(0)", "")))
    assert done.code == 2 and "k.wgsl:1: 'src' needs a @group and a @binding" in done.output


def test_digits_keep_their_values():
    def value(polynomial, known):
        def of(name):
            if not (parts := operands(name, "digit")):
                return number(known[name])
            base, divisor, modulus = (value(part, known) for part in parts)
            return number(base // divisor % modulus if modulus else base // divisor)

        return Fraction(polynomial.replaced(of).constant)

    rng = random.Random(0)
    for _ in range(300):
        known = {"i": rng.randrange(500), "a": rng.randint(1, 6), "b": rng.randint(1, 6)}
        polynomial, wanted = symbol("i"), known["i"]
        for _ in range(3):
            by = rng.choice([ONE, symbol("a"), symbol("b"), symbol("a") * symbol("b")])
            n = value(by, known)
            polynomial, wanted = rng.choice(
                [
                    (quotient(polynomial, by), wanted // n),
                    (remainder(polynomial, by), wanted % n),
                    (difference(polynomial, quotient(polynomial, by) * by), wanted % n),
                ]
            )
            assert value(polynomial, known) == wanted


WARP_SUM = """
__device__ float summed(float v) { for (int d = 16; d; d /= 2) v += __shfl_xor_sync(~0u, v, d); return v; }
__global__ void k(const float *x, float *y, int rows, int cols) {
  %s
  if (row >= rows) return;
  float sum = 0;
  for (int c = first; c < cols; c += step) sum += x[row * cols + c];
  sum = summed(sum);
  %s
  if (first == 0) y[row] = sum;
}"""
BLOCK_PER_ROW = "int row = blockIdx.x, first = threadIdx.x, step = blockDim.x;"


@pytest.mark.parametrize(
    ("ids", "more", "groups", "size"),
    [
        (BLOCK_PER_ROW, "", "rows", "32"),
        (
            BLOCK_PER_ROW,
            "__shared__ float parts[8]; parts[first / 32] = sum; __syncthreads();"
            "sum = summed(first % 32 < 8 ? parts[first % 32] : 0);",
            "rows",
            "256",
        ),
        (
            "int i = blockIdx.x * blockDim.x + threadIdx.x, row = i / warpSize, first = i % warpSize, step = 32;",
            "",
            "ceil(rows / 4)",
            "128",
        ),
        (
            "auto tile = cg::tiled_partition<32>(cg::this_thread_block()); int first = tile.thread_rank();"
            "int row = blockIdx.x * tile.meta_group_size() + tile.meta_group_rank(), step = tile.size();",
            "",
            "ceil(rows / 4)",
            "128",
        ),
        (
            "int row = blockIdx.x * 2 + threadIdx.x / 32, first = threadIdx.x & 31, step = 32;",
            "",
            "ceil(rows / 2)",
            "64",
        ),
        (
            "int row = blockIdx.x * blockDim.y + threadIdx.y, first = threadIdx.x, step = blockDim.x;",
            "",
            "ceil(rows / 4)",
            "32, 4",
        ),
    ],
)
def test_the_launch_of_a_cuda_kernel_follows_its_warps(ids, more, groups, size, write):
    case = drafted(write, "reduce_sum.cu", WARP_SUM % (ids, more))
    assert {f"groups: [{groups}]", f"group_size: [{size}]"} <= lines_of(case) and "TODO" not in case, case
