"""Exported folders run on real drivers, where gpudiff cannot be imported."""

import dataclasses
import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt
from support import LAVAPIPE, POCL

from gpudiff.engine import Options
from gpudiff.tools.repro import export

FIXED, BUG, CANNOT_RUN = 0, 1, 2
PYTHON = "python:local"


@pytest.fixture(scope="session")
def packages(tmp_path_factory):
    """Every installed package but gpudiff."""
    folder = tmp_path_factory.mktemp("packages")
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if "gpudiff" not in entry.name:
            (folder / entry.name).symlink_to(entry)
    environment = os.environ | {"PYTHONPATH": str(folder)}
    probe = subprocess.run(
        [sys.executable, "-S", "-c", "import gpudiff"], cwd=folder, env=environment, capture_output=True
    )
    assert b"No module named 'gpudiff'" in probe.stderr
    return folder


@dataclasses.dataclass
class Repro:
    folder: Path
    packages: Path
    reason: str
    output: str = ""

    def run(self, *arguments, **environment):
        environment = os.environ | {"PYTHONPATH": str(self.packages)} | environment
        command = [sys.executable, "-S", self.folder / "repro.py", *arguments]
        done = subprocess.run(command, cwd=self.packages, env=environment, capture_output=True, text=True)
        self.output = done.stdout + done.stderr
        return done.returncode

    def edit(self, name, old, new):
        file = self.folder / "kernel" / name
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))

    def fails_until(self, name, old, new, saying):
        assert self.run() == BUG and saying in self.output, self.output
        self.edit(name, old, new)
        assert self.run() == FIXED, self.output


@pytest.fixture
def exported(session, packages, write, tmp_path):
    def exported(case, only, device, out="out", **options):
        path = write("case.yaml", case)
        made = export([path], Options(only=f"case/{only}@{device}", **options), tmp_path / out, session)
        assert made.confirmed, made.output
        return Repro(tmp_path / out, packages, made.check.reason)

    return exported


def negation(source, launch="threads: [n]", dtype="f32"):
    return f"""
        op: neg
        sweep: {{n: [5]}}
        inputs: {{x: {{shape: [n], dtype: {dtype}}}}}
        outputs: {{y: {{}}}}
        kernels: [{{name: k, source: "{source}", {launch}}}]
    """


def test_opencl_with_views_headers_and_defines(exported, write, tmp_path):
    write("my lib/sign.h", "// the fault\n#define FACTOR 7\n#define SIGN(v) (FACTOR * (v) * 1.001f)\n")
    source = write(
        "src/neg.cl",
        """
        #include "sign.h"
        typedef struct { char pad; int start; int pitch; } View;
        kernel void neg(global const float *x, global float *y, View from, View to, local float *spare) {
          int row = get_global_id(1), i = get_global_id(0);  // one element each
          y[to.start + row * to.pitch + i] = SIGN(x[from.start + row * from.pitch + i]);
        }""",
    )
    case = """
        op: neg
        inputs: {x: {shape: [3, 5], layout: rows}}
        outputs: {y: {layout: rows}}
        kernels:
          - source: src/neg.cl
            include: my lib
            defines: {FACTOR: -1}
            threads: [5, 3]
            args:
              from: {pad: 0, start: x.offset, pitch: x.stride(0)}
              to: {pad: 0, start: y.offset, pitch: y.stride(0)}
              spare: {bytes: 16}
    """
    repro = exported(case, "neg/-/normal/padded", POCL)
    assert (repro.folder / "kernel/src/neg.cl").read_text() == source.read_text()
    assert (np.load(repro.folder / "data/y.expected.npy") == -np.load(repro.folder / "data/x.npy")).all()
    assert not any(str(tmp_path).encode() in file.read_bytes() for file in repro.folder.rglob("*.*"))
    repro.fails_until("my lib/sign.h", " * 1.001f", "", "y has 15 of 15 wrong")

    # Whatever keeps the script from judging is neither the bug nor a fix.
    assert repro.run("--device", "no such device") == CANNOT_RUN
    assert repro.run(GPUDIFF_CACHE=str(tmp_path), OCL_ICD_VENDORS=str(tmp_path)) == CANNOT_RUN
    assert repro.run(PATH="") == CANNOT_RUN and "linker" in repro.output
    assert repro.run(PYTHONPATH="") == CANNOT_RUN and "numpy" in repro.output
    repro.edit("src/neg.cl", "int row", "itn row")
    assert repro.run() == CANNOT_RUN and "itn" in repro.output
    (repro.folder / "check.json").unlink()
    assert repro.run() == CANNOT_RUN


@pytest.mark.parametrize(
    ("reason", "fault", "saying"),
    [
        ("overrun", "y[i + 1 + n] = 0;", "wrote outside the tensors in y"),
        ("crash", "y[i + (1 << 29)] = 0;", "Segmentation fault"),
        ("compile", "y[i] = missing;", "missing"),
    ],
)
def test_opencl_reasons(exported, write, reason, fault, saying):
    head = "kernel void k(global float *x, global float *y, int n) { int i = get_global_id(0); y[i] = -x[i];"
    write("k.cl", f"{head} {fault} }}")
    repro = exported(negation("k.cl"), "k/n=5/normal", POCL)
    assert repro.reason == reason
    repro.fails_until("k.cl", fault, "", saying)


def test_a_race_runs_in_oclgrind(exported, write):
    source = """
        kernel void k(global float *x, global float *y) {
          local float held[5];
          int i = get_local_id(0);
          held[4 - i] = x[4 - i];
          // no barrier
          y[i] = -held[i];
        }"""
    write("k.cl", source)
    repro = exported(negation("k.cl", "groups: [1], group_size: [5]"), "k/n=5/normal", "opencl:oclgrind")
    assert "pip install numpy pyopencl oclgrind" in (repro.folder / "README.md").read_text()
    repro.fails_until("k.cl", "// no barrier", "barrier(CLK_LOCAL_MEM_FENCE);", "FAIL")


def test_wgsl_passes_keep_what_the_specification_promises(exported, write):
    """The fixed kernel needs zeroed workgroup memory and variables, and array lengths without the guards."""
    source = """
        enable subgroups;
        #define ONE 1u
        struct Params { scale: f32, dims: vec3u }
        struct Parts { count: u32, sums: array<f32> }
        @group(0) @binding(0) var<storage, read> x: array<f32>;
        @group(0) @binding(1) var<storage, read_write> parts: Parts;
        @group(1) @binding(0) var<storage, read_write> y: array<f32>;
        @group(1) @binding(1) var<uniform> p: Params;
        override STEP: u32;
        var<workgroup> held: array<f32, 4>;
        /* Each lane /* of four */ sums a share. */
        @compute @workgroup_size(4) fn share(@builtin(local_invocation_id) id: vec3u) {
          for (var i = id.x + ONE; i < arrayLength(&x); i += STEP) {  // the fault
            var term: f32;
            term += x[i];
            held[id.x] += term;
          }
          parts.sums[id.x] = held[id.x];
          held[id.x] = 9.0;
        }
        @compute @workgroup_size(1) fn total() {
          for (var i = 0u; i < parts.count; i += p.dims.z) { y[0] += parts.sums[i] * p.scale; }
        }"""
    write("sum.wgsl", source)
    case = """
        op: reduce_sum
        inputs: {data: {shape: [21]}}
        outputs: {y: {}}
        kernels:
          - source: sum.wgsl
            overrides: {STEP: 4}
            scratch: {sums: {shape: [4]}}
            zeroed: y
            args: {x: data, p: {scale: 1, dims: [7, 7, 1]}, parts: {count: 4}}
            groups: [1]
            passes: [{entry: share}, {entry: share}, {entry: total}]
    """
    repro = exported(case, "sum/-/normal", LAVAPIPE)
    kernel = (repro.folder / "kernel/sum.wgsl").read_text()
    assert "/* Each lane /* of four */ sums a share. */" in kernel and "// the fault" in kernel
    repro.edit("sum.wgsl", "id: vec3u", "id: vec3u, @builtin(local_invocation_index) lane: u32")
    repro.fails_until("sum.wgsl", "id.x + 1u", "lane", "y has 1 of 1 wrong")


def test_wgsl_that_is_wrong_only_in_reverse_order(exported, write):
    source = """
        @group(0) @binding(0) var<storage, read> x: array<f32>;
        @group(0) @binding(1) var<storage, read_write> y: array<f32>;
        var<workgroup> sign: atomic<i32>;
        @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) {
          if (i == 0u) { atomicStore(&sign, -1); }
          // no barrier
          if (i >= 59u) { y[i - 59u] = f32(atomicLoad(&sign)) * x[i - 59u]; }
        }"""
    write("k.wgsl", source)
    repro = exported(negation("k.wgsl"), "k/n=5/normal", LAVAPIPE)
    assert "reverse order" in (repro.folder / "README.md").read_text()
    repro.fails_until("k.wgsl", "// no barrier", "workgroupBarrier();", "y has 5 of 5 wrong")


def test_a_wgsl_race_that_gives_the_right_answer(exported, write):
    source = """
        @group(0) @binding(0) var<storage, read> x: array<f32>;
        @group(0) @binding(1) var<storage, read_write> y: array<f32>;
        var<workgroup> tile: array<f32, 5>;
        @compute @workgroup_size(5) fn main(@builtin(local_invocation_index) i: u32) {
          tile[4 - i] = x[4 - i];
          // no barrier
          y[i] = -tile[i];
        }"""
    write("k.wgsl", source)
    repro = exported(negation("k.wgsl"), "k/n=5/normal", LAVAPIPE)
    repro.fails_until("k.wgsl", "// no barrier", "\nworkgroupBarrier();", "one invocation reads `tile` at")


@pytest.mark.parametrize(
    ("reason", "fault", "saying"),
    [("race", "if (i < 3u) { workgroupBarrier(); }", "the same barriers"), ("compile", "let a = ;", "expected")],
)
def test_wgsl_reasons(exported, write, reason, fault, saying):
    source = write(
        "k.wgsl",
        f"""
        @group(0) @binding(0) var<storage, read> x: array<f32>;  // the input
        @group(0) @binding(1) var<storage, read_write> y: array<f32>;
        @compute @workgroup_size(5) fn main(@builtin(local_invocation_index) i: u32) {{ y[i] = -x[i]; {fault} }}
        """,
    )
    repro = exported(negation("k.wgsl"), "k/n=5/normal", LAVAPIPE)
    assert repro.reason == reason and (repro.folder / "kernel/k.wgsl").read_text() == source.read_text()
    repro.fails_until("k.wgsl", fault, "", saying)


@pytest.mark.parametrize(
    ("reason", "dtype", "fault", "saying"),
    [
        ("value", "bf16", "y[3] *= 2", "y[3] = "),
        ("nonfinite", "f16", "y[3] = float('nan')", "y[3] = nan"),
        ("unwritten", "f32", "y[4] = before[4]", "y[4] was never written"),
        ("input-changed", "i32", "x[2] += 1", "input x changed, first at [2]"),
        ("value", "bool", "y[1] ^= True", "y has 1 of 5 wrong"),
        ("compile", "f32", "undefined()", "NameError"),
        ("crash", "f32", "raise KeyError('oops')", "KeyError"),
        ("value", "f32", "return y[:2]", "shape [2], expected [5]"),
    ],
)
def test_python_reasons(exported, write, reason, dtype, fault, saying):
    write("tensors.py", "def negated(x):\n    return ~x if x.dtype == bool else -x\n")
    write("k.py", f"import tensors\ndef k(x, y):\n    before = y.copy()\n    y[:] = tensors.negated(x)\n    {fault}\n")
    case = negation("k.py:k", "note: n", dtype).replace("op: neg", "op: not" if dtype == "bool" else "op: neg")
    repro = exported(case, "k/n=5/normal", PYTHON)
    assert repro.reason == reason
    repro.fails_until("k.py", fault, "pass", saying)
    if reason == "crash":
        repro.edit("k.py", "pass", "raise RuntimeError('no GPU here')")
        assert repro.run() == CANNOT_RUN


def test_an_unstable_kernel_runs_several_times(exported, write):
    write("k.py", "import itertools\ncalls = itertools.count()\ndef k(x):\n    return next(calls) % 2 - x\n")
    repro = exported(negation("k.py:k", "note: n"), "k/n=5/normal", PYTHON, effort="deep")
    assert repro.reason == "unstable"
    repro.fails_until("k.py", "% 2", "* 0", "y has 5 of 5 wrong")


def test_a_hang(exported, write):
    write("k.py", "import time\ndef k(x):\n    time.sleep(999)\n    return -x\n")
    repro = exported(negation("k.py:k", "note: n"), "k/n=5/normal", PYTHON, timeout=1, first_launch=0)
    assert repro.reason == "timeout"
    repro.fails_until("k.py", "999", "0", "no answer in 1 s")


def test_packed_inputs_and_outputs(exported, write):
    write("op.py", "def op(q, w):\n    return -1 - q, w * 1\n")
    source = """
        import gguf, numpy as np
        def k(q, w, y, z):
            y[:] = ~q
            z[:] = gguf.dequantize(w.copy().view(np.uint8), gguf.GGMLQuantizationType.Q4_0)
            y[1] ^= 16
    """
    write("k.py", source)
    case = """
        op: op.py:op
        inputs: {q: {shape: [7], dtype: i4}, w: {shape: [2, 32], dtype: q4_0}}
        outputs: {y: {dtype: i4}, z: {dtype: f32}}
        kernels: [{source: "k.py:k"}]
    """
    exported(case, "k/-/normal", PYTHON).fails_until("k.py", "y[1] ^= 16", "", "y has 1 of 7 wrong; y[3]")


def test_any_order_of_ties_is_a_fix(exported, write):
    write("k.py", "import numpy as np\ndef k(x):\n    return x[:, :2], np.zeros((len(x), 2), np.int64)\n")
    case = """
        op: top_k
        attrs: {k: 2}
        inputs: {x: {shape: [900, 90], values: {min: 1, max: 1}}}
        outputs: {values: {}, indices: {dtype: i64}}
        kernels: [{source: "k.py:k"}]
    """
    exported(case, "k/-/normal", PYTHON).fails_until("k.py", "np.int64)", "np.int64) + [77, 5]", "900 of 1,800")


def test_onnx_runtime(exported):
    """ONNX Runtime's WebGPU LayerNormalization takes the variance in one pass. Its CPU kernel stands for the fix."""
    case = """
        op: layer_norm
        inputs: {x: {shape: [3, 33], values: {min: 3000, max: 3004}}, scale: {shape: [33], values: normal}}
        outputs: {y: {}}
        runtimes: [onnxruntime]
    """
    repro = exported(case, "onnxruntime/-/normal", "onnxruntime:webgpu")
    assert repro.run() == BUG and "WebGpu" in repro.output
    assert repro.run("--device", "cpu") == FIXED, repro.output
    assert repro.run("--device", "cuda") == CANNOT_RUN


def test_openvino(exported):
    """OpenVINO's causal Attention is wrong with a cache. The outputs that it gets right must pass."""
    case = """
        op: attention
        inputs:
          q: {shape: [1, 1, 1, 8]}
          k: &new {shape: [1, 1, 5, 8]}
          v: *new
          past_key: &past {shape: [1, 1, 2, 8]}
          past_value: *past
        outputs: {y: {}, keys: {}, values: {}}
        attrs: {is_causal: true}
        runtimes: [openvino]
    """
    repro = exported(case, "openvino/-/normal", "openvino:cpu")
    assert repro.run() == BUG and "FAIL: y has" in repro.output and repro.output.count("FAIL") == 1


def test_cuda_builds_without_a_gpu(write, tmp_path):
    """Only the build is tested here: the launch needs a GPU."""
    from gpudiff.backends.cuda.nvrtc import build
    from gpudiff.case import load_case
    from gpudiff.engine.tasks import Batch, Task
    from gpudiff.engine.trial import prepare
    from gpudiff.plan.device import DeviceInfo
    from gpudiff.plan.setups import Setup
    from gpudiff.tools.repro.folder import Folder
    from gpudiff.tools.repro.launches import launches
    from gpudiff.tools.repro.script import with_code
    from gpudiff.workers.arena import Arena

    write("sign.cuh", "#pragma once\n#include <cstdint>\n__device__ float negated(float x) { return SIGN * x; }\n")
    kernel = '#include <cuda_runtime.h>\n#include "sign.cuh"\n#include "sign.cuh"\n'
    kernel += "__global__ void k(float *x, float *y) { uint32_t i = threadIdx.x; y[i] = negated(x[i]); }\n"
    for host in ("", "int main() { k<<<1, 5>>>(0, 0); }"):
        write("k.cu", kernel + host)
        launch = "groups: [1], group_size: [5], defines: {SIGN: -1}, options: --use_fast_math"
        case = load_case(write("case.yaml", negation("k.cu", launch)))
        task = Task(Setup({"n": 5}, "normal"), [(case.kernels[0].name, "cuda:none")])
        batch = Batch([task], {"cuda:none": DeviceInfo("cuda:none", "", "", "cuda")}, 0, 1)
        (trial,) = prepare(case, batch, (Arena(), Arena()))
        folder = Folder(tmp_path / f"out{len(host)}")
        (program,) = next(launches(folder, trial, trial.attempts[0]))["programs"]
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(folder.path)
            assert b"_Z1kPfS_" in build(with_code(json.loads(json.dumps(program))), "sm_90").code


def test_text_stays_text(exported, write):
    nasty = "```\\n# <img src=x> [a](b) `'\\x1b[2J"
    write("we`ird $name.py", f'def k(**given):\n    raise ValueError("{nasty}")\n')
    case = """
        op: concat
        inputs: {"../<b>`x": {shape: [2]}}
        outputs: {y: {}}
        attrs: {axis: 0}
        kernels: [{name: "*k*`<i>", source: "we`ird $name.py:k"}]
    """
    repro = exported(case, "*k*`<i>/-/normal", PYTHON)
    text = (repro.folder / "README.md").read_text()
    page = MarkdownIt().render(text)
    assert "&lt;img src=x&gt;" in page and page.count("<h1>") == 1 and "\x1b" not in text
    assert not any(tag in page for tag in ("<img", "<a ", "<b>", "<i>", "<em>"))
    assert repro.run() == BUG and "\x1b" not in repro.output
    assert len(list((repro.folder / "data").iterdir())) == 3


def test_the_command(cli, write, tmp_path):
    write("k.py", "def wrong(x):\n    return x\ndef right(x):\n    return -x\n")
    write("wrong.yaml", negation("k.py:wrong", "note: n"))
    write("right.yaml", negation("k.py:right", "note: n"))
    done = cli("repro", "right.yaml", "--only", "right/k/n=5/normal", "--out", "a")
    assert done.code == 2 and "passes on python:local" in done.output and not (tmp_path / "a").exists()
    write("limited.yaml", negation("k.py:wrong", "where: y.size != 5"))
    done = cli("repro", "limited.yaml", "--only", "limited/k/n=5/normal", "--out", "a")
    assert done.code == 2 and "does not meet `y.size != 5`" in done.output
    arguments = ("repro", "wrong.yaml", "--only", "wrong/k/n=5/normal", "--seed", "3", "--out", "a")
    done = cli(*arguments)
    assert done.code == 0 and "python a/repro.py" in done.output
    assert "seed 3" in (tmp_path / "a/README.md").read_text()
    write("a/kernel/k.py", "mine")
    done = cli(*arguments)
    assert done.code == 2 and "already exists" in done.output and (tmp_path / "a/kernel/k.py").read_text() == "mine"
    assert not list(tmp_path.glob(".*"))


def test_ggml(exported):
    """ggml's Vulkan NORM takes the variance in one pass. Its CPU kernel stands for the fix."""
    case = """
        op: layer_norm
        inputs: {x: {shape: [3, 33], values: {min: 3000, max: 3004}}, scale: {shape: [33], values: normal}}
        outputs: {y: {}}
        runtimes: [ggml]
    """
    repro = exported(case, "ggml/-/normal", "ggml:vulkan")
    calls = json.loads((repro.folder / "check.json").read_text())["request"]["calls"]
    assert [call[1] for call in calls if call[1] in ("norm", "mul")] == ["norm", "mul"]
    assert repro.run() == BUG and "ggml:vulkan" in repro.output
    assert repro.run("--device", "ggml:cpu") == FIXED, repro.output
    assert repro.run(GPUDIFF_GGML="nowhere") == CANNOT_RUN and "GPUDIFF_GGML" in repro.output


def test_an_unwritten_bool_is_not_true(cli, exported, write):
    head = "kernel void k(global uchar *x, global uchar *y) { int i = get_global_id(0);"
    write("k.cl", head + " if (x[i]) y[i] = 0; /* else */ }")
    case = negation("k.cl", dtype="bool").replace("op: neg", "op: not")
    done = cli("run", write("case.yaml", case), "--device", POCL)
    assert done.code == 1 and "never written" in done.output
    exported(case, "k/n=5/normal", POCL).fails_until("k.cl", "/* else */", "else y[i] = 1;", "never written")


def test_opencl_sub_buffers_keep_to_the_devices_alignment(exported, write):
    """PoCL asks for 128 bytes. The copied launcher is edited to ask for the 4,096 of some AMD drivers."""
    head = "kernel void k(global float *x, global float *y) { int i = get_global_id(0);"
    write("k.cl", head + " y[i] = -x[i]; y[-1] = 0; }")
    repro = exported(negation("k.cl"), "k/n=5/normal", POCL)
    file = repro.folder / "standalone/memory.py"
    text = file.read_text().replace("queue.device.mem_base_addr_align", "32768")
    file.write_text(text.replace("origins[name],", "print('origin', origins[name], flush=True) or origins[name],"))
    assert repro.run(GPUDIFF_OPENCL_COPIES="1") == BUG and "first at byte -4" in repro.output
    origins = [int(line.split()[1]) for line in repro.output.splitlines() if line.startswith("origin")]
    assert len(origins) == 3 and not any(origin % 4096 for origin in origins)
    repro.edit("k.cl", "y[-1] = 0;", "")
    assert repro.run(GPUDIFF_OPENCL_COPIES="1") == FIXED, repro.output
