import dataclasses
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import LAVAPIPE, POCL

from gpudiff.backends.cuda.translate import compile_cubin
from gpudiff.case import load_case
from gpudiff.engine import Options
from gpudiff.languages import BY_SUFFIX
from gpudiff.plan.device import DeviceInfo
from gpudiff.plan.programs import program
from gpudiff.plan.scope import Scope
from gpudiff.tools.mutate import mutate
from gpudiff.tools.mutate.edits import KINDS, edits
from gpudiff.tools.mutate.live import Passage, passages

CASE = """
op: neg
sweep:
  n: {sizes}
inputs:
  x: {{shape: [n], values: normal}}
outputs:
  y: {{}}
kernels:
  - {{source: {source}, threads: [n], {more}}}
"""
WGSL = """
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> n: u32;
@compute @workgroup_size(8)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
  if (id.x >= n) { return; }
  y[id.x] = -x[id.x];
}
"""


@pytest.fixture
def case(write):
    def case(source, text, sizes="[8, 13]", more=""):
        write(source, text)
        return write("neg.yaml", CASE.format(source=source, sizes=sizes, more=more))

    return case


def changed(code, kind, language=".cl", head=""):
    found = edits(Passage("k", 0, code, head, BY_SUFFIX[language].frontend))
    return [code[: edit.start] + edit.text + code[edit.end :] for edit in found if edit.kind.endswith(kind)]


@pytest.mark.parametrize(
    ("code", "kind", "language", "expected"),
    [
        ("i < n;", "bound", ".cl", ["i <= n;", "i + 1 < n;"]),
        ("bitcast<vec2<f16>>(a);", "bound", ".wgsl", []),
        ("f<T, 4>(static_cast<const T *>(p));", "bound", ".cu", []),
        ("if (a) return;", "guard", ".cl", ["if (false) return;"]),
        ("if (a && f(b)) c;", "guard", ".cu", ["if (true) c;", "if (f(b)) c;", "if (a) c;"]),
        ("if (a) || b { break; }", "guard", ".wgsl", ["if false { break; }", "if b { break; }", "if (a) { break; }"]),
        ("a; __syncthreads(); b;", "barrier", ".cu", ["a; ; b;"]),
        ("x[p.x_pitch] = p.y_pitch;", "index", ".wgsl", ["x[p.y_pitch] = p.y_pitch;", "x[p.x_pitch] = p.x_pitch;"]),
        ("float t[8]; a = 0xfu;", "constant", ".cl", ["float t[8]; a = 0x10u;", "float t[8]; a = 0xeu;"]),
        ("a = 1e-5f + 0.;", "constant", ".cl", ["a = 9.99e-06f + 0.;", "a = 1e-5f + 0.001;"]),
        ("float *p = (float *)q * 2;", "operator", ".cl", ["float *p = (float *)q + 2;"]),
        ("let a = f(b, c);", "arithmetic", ".wgsl", ["let a = quantizeToF16(f(b, c));"]),
        (
            "int i = j; float *p = q; p[i] += b;",
            "arithmetic",
            ".cu",
            ["int i = j; float *p = q; p[i] += __uint_as_float(__float_as_uint(b) & ~0x1fffu);"],
        ),
    ],
)
def test_edits(code, kind, language, expected):
    assert changed(code, kind, language) == expected


WORDS = "if ( ) [ ] { } ; , && || < > = += - * . -> return float int barrier a b 0 09 1.5f 1e 0x \n"


@given(st.lists(st.sampled_from(WORDS.split(" "))), st.sampled_from(list(BY_SUFFIX)))
def test_any_text_gives_edits_that_lie_inside_it(words, language):
    code = " ".join(words)
    for edit in edits(Passage("k", 100, code, "", BY_SUFFIX[language].frontend)):
        assert 100 <= edit.start < edit.end <= 100 + len(code)


def mutated_numbers(path):
    loaded = load_case(path)
    scope = Scope(loaded, {"n": 8}).on(loaded.kernels[0], DeviceInfo("cuda", "", "", "cuda"))
    numbers = set()
    for passage in passages(loaded.kernels[0].passes[0], scope):
        for edit in (edit for edit in edits(passage) if edit.kind == "changed constant"):
            numbers.add(passage.code[edit.start - passage.start : edit.end - passage.start])
    return numbers


def test_only_live_code_is_mutated(case, write):
    write("lib/helpers.cuh", "namespace lib {\ntemplate <int N> __device__ float used(float a) { return a * 1.5f; }\n}")
    source = """
        #include "helpers.cuh"
        #define TILE 16
        #define USED(a) ((a) + \\
                         2.5f)
        #define UNUSED(a) ((a) + 90.5f)
        #define REPLACED 91.5f
        constexpr float K = 3.5f;
        constexpr int WIDTH = 92;
        __device__ float unused(float a) { return a * 93.5f; }
        extern "C" __global__ void __launch_bounds__(94) neg(const float *x, float *y) {
          y[TILE] = USED(lib::used<WIDTH>(x[4])) * REPLACED * K;  // 95.5f
        #ifdef OTHER
          y[0] = 96.5f;
        #endif
        }
        __global__ void other(float *y) { y[97] = 0; }
    """
    path = case("neg.cu", source, more="entry: neg, include: [lib], defines: {REPLACED: 1}, group_size: [8]")
    assert mutated_numbers(path) == {"1.5f", "2.5f", "3.5f", "4"}


def test_each_kind_of_edit_compiles_as_cuda(case):
    source = """
        __global__ void neg(const float *x, float *y, int n) {
          int i = blockIdx.x * 8 + threadIdx.x;
          __syncthreads();
          if (i < n) y[i] = -x[i];
        }
    """
    loaded = load_case(case("neg.cu", source, more="group_size: [8]"))
    (step,) = loaded.kernels[0].passes
    scope = Scope(loaded, {"n": 8}).on(loaded.kernels[0], DeviceInfo("cuda", "", "", "cuda"))
    found = {edit.kind: edit for passage in passages(step, scope) for edit in edits(passage)}
    assert found.keys() == KINDS.keys()
    text, built = step.source.read_text(), set()
    for start, end, new, _ in found.values():
        mutant = dataclasses.replace(step, overlay={str(step.source): text[:start] + new + text[end:]})
        built.add(compile_cubin(program(mutant, scope), "sm_90").code)
    assert len(built) == len(KINDS)


def test_a_case_with_only_round_sizes_lets_a_dropped_guard_survive(case, cli, tmp_path):
    path = case("neg.wgsl", WGSL, sizes="[8, 16]")
    source = tmp_path / "neg.wgsl"
    source.write_bytes(saved := b"\xef\xbb\xbf" + source.read_bytes().replace(b"\n", b"\r\n"))
    done = cli("mutate", path, "--device", LAVAPIPE, "--jobs", 1)
    assert done.code == 1
    assert "neg.wgsl:6: dropped guard\n  - if (id.x >= n) { return; }\n  + if (false) { return; }" in done.output
    assert re.search(r"Mutation score \d\d\.\d%", done.output)
    assert source.read_bytes() == saved

    case("neg.wgsl", WGSL)
    done = cli("mutate", path, "--device", LAVAPIPE, "--jobs", 1)
    assert done.code == 0
    assert "Mutation score 100.0%" in done.output


def test_a_kernel_must_pass_first(case, cli):
    done = cli("mutate", case("neg.wgsl", WGSL.replace("-x", "x")), "--device", LAVAPIPE, "--jobs", 1)
    assert done.code == 1
    assert "fails before any mutation" in done.output
    assert "Mutation score" not in done.output


def test_nothing_to_mutate_is_not_success(case, cli):
    done = cli("mutate", case("neg.wgsl", WGSL, more="expect: fail"))
    assert done.code == 3
    assert "marked `expect: fail`: neg/neg" in done.output


def test_hangs_crashes_and_races_are_caught(case):
    source = """
        kernel void neg(global const float *x, global float *y, int n) {
          local float held;
          volatile int turns = n;
          while (turns) turns = turns / n / n;
          if (!get_local_id(false)) held = x[get_group_id(false)];
          barrier(CLK_LOCAL_MEM_FENCE);
          long far = n;
          if (get_local_id(false)) *(y + get_group_id(false) + (far >> 44)) = -held;
        }
    """
    path = case("neg.cl", source, sizes="[13]", more="group_size: [2]")
    path.write_text(path.read_text().replace("threads", "groups"))
    score = mutate([path], Options(devices=[POCL, "oclgrind"], jobs=2))
    fates = {m.lines[1].strip(): (m.fate, m.failure and m.failure.reason) for m in score.mutants}

    def fate(part):
        (found,) = [fate for line, fate in fates.items() if part in line]
        return found

    assert fate("turns * n / n") == ("caught", "timeout")
    assert fate("far << 44") == ("caught", "crash")
    assert fates[";"] == ("caught", "race")
    assert fate("far >> 45") == ("survived", None)
    assert fate("y - get_group_id")[0] == "caught"
    ended = [m for m in score.mutants if m.fate != "unbuilt" and not (m.failure and m.failure.reason == "timeout")]
    assert len(score.subjects[0].first_launches) <= len(ended)  # or each hang would lengthen the wait for the next
    assert score.exit_code == 1


def test_the_seed_chooses_the_sample(case):
    path = case("neg.wgsl", WGSL.replace("-x[id.x]", "-x[id.x] * f32(1 + 2 - 2)"))

    def sample(seed):
        return [mutant.lines for mutant in mutate([path], Options(devices=[LAVAPIPE], seed=seed, jobs=1), 4).mutants]

    assert len(first := sample(0)) == 4
    assert first == sample(0) != sample(1)


def test_mutants_that_do_not_compile_are_not_counted(case):
    text = WGSL.replace("y[id.x] = -x[id.x];", "let place = id;\n  y[place.x] = -x[place.x];")
    score = mutate([case("neg.wgsl", text)], Options(devices=[LAVAPIPE], jobs=1))
    assert [m.lines[1].strip() for m in score.mutants if m.fate == "unbuilt"] == ["let place = quantizeToF16(id);"]
    assert score.exit_code == 0
