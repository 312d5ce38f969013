"""CUDA kernels, compiled with no GPU. Nothing here launches one."""

import sys
from pathlib import Path

import pytest
from support import ROOT
from support.kernel_cases import identity_case, mistake

from gpudiff.backends.cuda.nvrtc import header_folders
from gpudiff.backends.cuda.translate import compile_cubin
from gpudiff.backends.launching import Fault
from gpudiff.case import load_case
from gpudiff.engine.dry_run import dry_run
from gpudiff.errors import UserError
from gpudiff.plan.bind import dispatches
from gpudiff.plan.device import DeviceInfo
from gpudiff.plan.launch import Pointer
from gpudiff.plan.scope import Scope


@pytest.fixture
def build(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def build(source, more=""):
        write("k.cu", source)
        write("case.yaml", identity_case("k.cu", more))
        (program,) = dry_run(load_case(Path("case.yaml")))
        assert compile_cubin(program, "sm_90").code.startswith(b"\x7fELF")
        return program

    return build


def test_the_bundled_kernels_compile_with_only_pip_packages(cli):
    assert [Path(folder).is_relative_to(sys.prefix) for folder in header_folders()] == [True, True]
    cases = [path for path in (ROOT / "cases").rglob("*.yaml") if ".cu" in path.read_text()]
    done = cli("validate", "--cuda", *cases)
    assert done.code == 0 and "Compiled" in done.output and "Compiled 0" not in done.output, done.output


def test_host_code_is_left_out(build):
    build(
        """
        #include <algorithm>
        #include <cublas_v2.h>
        #include <cudaTypedefs.h>
        #include <cuda_runtime.h>
        #include <limits>
        #include "helpers_that_are_not_here.h"
        using namespace std;
        #define CHECK(call) do { if (call != cudaSuccess) exit(1); } while (0)
        struct Timer { std::chrono::seconds start; Timer() { puts("}"); } };
        static std::vector<float> host_data = {1, 2};
        enum Mode { COPY, NEGATE };
        typedef struct { float value; } Box;
        __constant__ float table[2] = {1, -1};
        namespace util {
        constexpr int WIDTH = 4;
        template <typename T> __device__ T same(T v) { return std::max(v, std::numeric_limits<T>::lowest()); }
        void report(cudaStream_t stream) { std::cout << "{"; }
        }
        __device__ Box operator*(Box a, float b) { return {a.value * b}; }
        template <Mode mode> __global__ void __launch_bounds__(8) k(const float *x, float *y, int64_t n) {
          #pragma unroll
          for (int i = 0; i < util::WIDTH; i++) y[threadIdx.x] = (Box{util::same(x[threadIdx.x])} * table[mode]).value;
        }
        __global__ void other(float *y) { y[0] = needs_a_missing_header(); }
        int main() { k<COPY><<<1, 8>>>(0, 0, 0); CHECK(cudaDeviceSynchronize()); }
        """,
        "entry: k<COPY>",
    )


def test_the_toolkits_headers(build):
    build(
        """
        #include <cuda_bf16.h>
        #include <cuda_fp16.h>
        #include <stdint.h>
        extern "C" __global__ void k(const float *x, float *y, uint32_t n) {
          y[0] = __half2float(__float2half(x[0])) + __bfloat162float(__float2bfloat16(-FLT_MAX));
        }
        """
    )


@pytest.mark.parametrize("host", ["", "int main() { k<<<1, 1>>>(0, 0); }"])
@pytest.mark.parametrize(
    ("header", "place"), [("#define F(v) nope(v)", "k.cu:3:"), ("//\n__device__ int F(int) { nope; }", "f.cuh:2:")]
)
def test_errors_name_the_users_line(build, write, host, header, place):
    write("f.cuh", header)
    with pytest.raises(Fault) as raised:
        build(f'#include "f.cuh"\n__global__ void k(float *x, float *y) {{\n y[0] = F(1);\n}}\n{host}')
    assert str(raised.value).startswith(place) and "nope" in str(raised.value)


def test_a_template_asks_for_its_arguments(write):
    write("k.cu", "template <typename T> __global__ void k(T *x, T *y) {}")
    assert "`entry: kernel<T>`" in mistake(write("case.yaml", identity_case("k.cu")))


def test_struct_layout_is_the_compilers(build):
    source = """
    struct Inner { char a; double b; };
    struct __align__(16) P { char c; float3 v; short s[3]; float4 w; Inner inner; bool on; float2 u; };
    __global__ void k(const float *x, float *y, P p) {}
    """
    args = "args: {p: {c: 0, v: [0, 0, 0], s: [0, 0, 0], w: [0, 0, 0, 0], inner: {a: 0, b: 0}, on: 0, u: [0, 0]}}"
    type_ = build(source, args).signature.parameters[2].type
    claims = [f"sizeof(P) == {type_.size}", *(f"__builtin_offsetof(P, {f.name}) == {f.offset}" for f in type_.fields)]
    claims = [claim.replace("__builtin_offsetof(P, ", "__INTADDR__(&((P *)0)->") for claim in claims]
    build(source.replace("P p) {}", f"P p) {{ static_assert({' && '.join(claims)}); }}"), args)
    with pytest.raises(Fault):
        build(source.replace("P p) {}", f"P p) {{ static_assert({claims[2]} + 1); }}"), args)


def test_a_forgotten_bf16_is_the_cases_mistake(write):
    write("k.cu", "__global__ void k(const __nv_bfloat16 *x, __nv_bfloat16 *y) {}")
    text = "op: relu\ninputs: {x: {shape: [8]}}\noutputs: {y: {}}\nkernels: [{source: k.cu, groups: 1, group_size: 8}]"
    case = load_case(write("case.yaml", text))
    scope = Scope(case, {}).on(case.kernels[0], DeviceInfo("cuda", "", "", "cuda"))
    scope.shapes["y"] = (8,)
    with pytest.raises(UserError, match="give it `dtype: bf16`"):
        dispatches(case.kernels[0], scope, {"x": 0, "y": 1})


@pytest.mark.parametrize(("args", "shifted"), [("{start: 0}", True), ("{start: x.offset}", False)])
def test_a_kernel_that_is_not_told_a_views_offset_gets_a_pointer_to_it(write, args, shifted):
    write("k.cu", "__global__ void k(const float *x, float *y, int start) {}")
    text = "op: relu\ninputs: {x: {shape: [8], layout: rows}}\noutputs: {y: {}}\n"
    case = load_case(write("case.yaml", text + f"kernels: [{{source: k.cu, groups: 1, group_size: 8, args: {args}}}]"))
    scope = Scope(case, {}, "offset").on(case.kernels[0], DeviceInfo("cuda", "", "", "cuda"))
    scope.shapes["y"] = (8,)
    (dispatch,) = dispatches(case.kernels[0], scope, {"x": 0, "y": 1})
    assert dispatch.arguments[0] == (Pointer(0, 4 * scope["x"].offset) if shifted else 0)
