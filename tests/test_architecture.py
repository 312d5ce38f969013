import ast
import subprocess
import sys

import pytest
from support import ROOT

# Each may import those before it.
FLOW = [
    *("errors", "text", "shell", "filters", "parallel", "files", "reads", "formats", "patterns"),
    *("ops", "languages", "case", "plan", "oracle", "graph", "backends", "workers", "results", "judge"),
    *("models", "engine", "gate", "reports", "tools", "api", "cli", "pytest_cases", "pytest_plugin"),
]
PACKAGE = ROOT / "gpudiff"
MODULES = sorted(path for path in PACKAGE.rglob("*.py") if path.parent != PACKAGE or not path.stem.startswith("__"))


def stage(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def imported_stages(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            if getattr(node, "module", None) == "gpudiff.backends":  # their descriptions import no later stage
                continue
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                package, _, rest = (prefix + alias.name).partition(".")
                if package == "gpudiff" and rest and rest != "__version__":
                    yield rest.partition(".")[0]


def test_imports_flow_one_way():
    backwards = [
        f"{path.relative_to(ROOT).as_posix()} imports {name}"
        for path in MODULES
        for name in imported_stages(path)
        if FLOW.index(name) > FLOW.index(stage(path))
    ]
    # A case must read the graph that it names as it loads, and does so only then.
    assert set(backwards) <= {"gpudiff/case/graph_file.py imports models"}


def test_the_gate_and_reports_need_only_results():
    used = {name for path in MODULES if stage(path) in ("gate", "reports") for name in imported_stages(path)}
    assert used <= {"errors", "text", "shell", "filters", "files", "results", "gate", "reports"}


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("from gpudiff.cli import cli; cli(['--help'], standalone_mode=False)", {"numpy", "rich", "msgspec"}),
        ("import gpudiff.pytest_plugin", {"numpy"}),
        ("import gpudiff.reports.folder, gpudiff.workers.devices", {"gpudiff.case"}),  # drivers start before it loads
        ("import gpudiff.workers.host, gpudiff.backends.opencl.translate", {"gpudiff.case"}),
        ("import gpudiff.workers.host, gpudiff.backends.cuda.translate", {"gpudiff.case"}),
        (
            "from gpudiff.cli import cli; cli(['devices'], standalone_mode=False)",
            {"wgpu", "pyopencl", "onnxruntime", "openvino", "cuda"},
        ),
    ],
)
def test_a_process_imports_only_what_it_needs(code, absent):
    done = subprocess.run(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert not absent & set(done.stdout.splitlines()[-1].split())
