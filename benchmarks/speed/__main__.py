"""Times gpudiff and its peers side by side, as whole processes: `python benchmarks/speed [WORKLOAD...]`.

With no name it runs all but the long workloads, in about two minutes.
"""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import psutil
from workloads import HERE, LONG, WORKLOADS, case

from gpudiff.backends import backend
from gpudiff.workers.tuning import ONE_BLAS_THREAD


def peak_megabytes(process):
    """Proportional set size, so that memory which processes share counts once."""
    root, peak = psutil.Process(process.pid), 0
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            peak = max(peak, sum(each.memory_full_info().pss for each in [root, *root.children(recursive=True)]))
        time.sleep(0.005)
    return peak / 1e6


def execute(command, environment, folder, watch=False):
    """Seconds, or with `watch` the peak memory, as watching slows a process down."""
    began = time.perf_counter()
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, env=environment, cwd=folder, stdout=log, stderr=log)
        peak = peak_megabytes(process) if watch else 0
        if process.wait():
            log.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{log.read().decode()[-2000:]}")
    return peak if watch else time.perf_counter() - began


def commands(name, folder, kernel_tuner):
    """The peers get the very driver, and settings, that gpudiff uses."""
    is_opencl = WORKLOADS[name][0].source.suffix == ".cl"
    driver = backend("opencl" if is_opencl else "wgpu").drivers()[0].environment
    peer = os.environ | ONE_BLAS_THREAD | {key: value for key, value in driver.items() if value}
    peer |= {"WORKLOAD": name, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": str(HERE)}
    if not is_opencl:
        peer |= {"LD_PRELOAD": driver["GPUDIFF_VULKAN_LOADER"], "WGPU_BACKEND_TYPE": "Vulkan"}
    (folder / "case.yaml").write_text(json.dumps(case(name)))
    device = "opencl:pocl" if is_opencl else "wgpu:vulkan:llvmpipe"
    pytest = ["-m", "pytest", "-q", "-p", "no:cacheprovider", "--junitxml=junit.xml", str(HERE / "peer_pytest.py")]
    found = {
        "gpudiff": ([sys.executable, "-m", "gpudiff", "run", "case.yaml", "--device", device], os.environ),
        "pytest": ([sys.executable, *pytest], peer),
    }
    if kernel_tuner and is_opencl and name.endswith("-2000"):
        found["Kernel Tuner"] = [kernel_tuner, str(HERE / "peer_kernel_tuner.py")], peer
    return found


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(WORKLOADS)))
@click.option("--repeats", default=5, show_default=True)
@click.option("--kernel-tuner", metavar="PYTHON", help="An interpreter that has kernel_tuner and pyopencl.")
def main(names, repeats, kernel_tuner):
    ratios = {}
    for name in names or [name for name in WORKLOADS if name not in LONG]:
        with tempfile.TemporaryDirectory() as folder:
            tools = commands(name, Path(folder), kernel_tuner)
            slow = {tool: execute(*tools.pop(tool), folder) for tool in ["Kernel Tuner"] if tool in tools}
            # The first run warms the caches. The tools take turns, so that both see the same machine.
            _, *runs = ({tool: execute(*line, folder) for tool, line in tools.items()} for _ in range(repeats + 1))
            memory = {tool: execute(*line, folder, watch=True) for tool, line in tools.items()}
        median, best = ({tool: pick(run[tool] for run in runs) for tool in tools} for pick in (statistics.median, min))
        ratios[name] = median["pytest"] / median["gpudiff"], best["pytest"] / best["gpudiff"]
        parts = [f"{tool} {median[tool]:.2f} s, best {best[tool]:.2f}, {memory[tool]:,.0f} MB" for tool in tools]
        parts.append("{:.2f} x, best against best {:.2f} x".format(*ratios[name]))
        parts += [f"{tool} {took:.2f} s, {took / median['gpudiff']:.0f} x" for tool, took in slow.items()]
        print(f"{name:15} {'; '.join(parts)}", flush=True)
    means = map(statistics.geometric_mean, zip(*ratios.values(), strict=True))
    print("Geometric mean: {:.2f} x, best against best {:.2f} x".format(*means))


main()
