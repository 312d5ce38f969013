"""The large check of compiled kernels, on PoCL, with the threshold lowered to where offsets of 16 bits wrap."""

import pytest

from gpudiff.backends import repeating
from gpudiff.backends.launching import Fault, Skip
from gpudiff.plan import large
from tests.support import POCL
from tests.support.large import beyond, lower_threshold

SOURCE = """
    #define ROWS(name, SIZE, FROM, TO) \\
    kernel void name(global const float *x, global float *y, SIZE n, int cols) { \\
        long row = get_global_id(0), start = row * cols; \\
        if (start < n) for (int c = 0; c < cols; c++) y[TO + c] = fmax(x[FROM + c], 0.f); \\
    }
    #define WRAPPED ((short)start & 0x7fff)
    ROWS(good, long, start, start)
    ROWS(wrapped_read, long, WRAPPED, start)
    ROWS(wrapped_write, long, start, WRAPPED)
    ROWS(short_size, short, start, start)
    ROWS(unsigned_read, long, (ushort)start, start)
    kernel void overruns(global const float *x, global float *y, long n, int cols) {
        long start = get_global_id(0) * cols;
        for (int c = 0; c < cols; c++) y[start + c] = fmax(x[start + c], 0.f);
        if (n > 32768) y[n] = 0;
    }
"""


@pytest.fixture(autouse=True)
def lowered(monkeypatch):
    lower_threshold(monkeypatch)


@pytest.fixture
def case(write):
    def case(*entries, sweep="rows: {min: 1, max: 5000}, cols: [64]", x="shape: [rows, cols]", where="[]", z=1):
        write("relu.cl", SOURCE)
        launch = f"source: relu.cl, threads: [x.dim(0), 1, {z}], args: {{n: x.size, cols: x.dim(1)}}"
        return write(
            "relu.yaml",
            f"""
            op: relu
            sweep: {{{sweep}}}
            where: {where}
            inputs: {{x: {{{x}, values: normal}}}}
            outputs: {{y: {{}}}}
            kernels: [{", ".join(f"{{name: {name}, entry: {name}, {launch}}}" for name in entries)}]
            """,
        )

    return case


def test_only_the_large_check_finds_a_wrapped_offset_and_it_replays(case, run):
    path = case("good", "wrapped_read", "wrapped_write", "unsigned_read", "overruns", "short_size")
    results = run(path, devices=[POCL])
    found = beyond(results)
    assert {name: check.reason for name, check in found.items()} == {
        "good": None,
        "wrapped_read": "value",
        "wrapped_write": "unwritten",
        "unsigned_read": "value",
        "overruns": "overrun",
    }
    assert [check for check in results.checks if check.status != "pass"] == list(found.values())[1:]
    assert "'n' is short, which cannot hold" in results.kernels[-1].not_large
    assert "the last 7 of `rows`" in found["wrapped_read"].message
    assert run(path, devices=[POCL], only=found["wrapped_read"].id).checks == [found["wrapped_read"]]


@pytest.mark.parametrize(
    ("keys", "why"),
    [
        ({"x": "shape: [cols, rows]"}, "outermost rows"),
        ({"where": "[x.size < 30000]"}, ""),
        ({"z": "1 if rows < 100 else 70000"}, "groups along y or z"),
        ({"x": "shape: [rows, cols], layout: {slack: 4}"}, "x is not dense"),
        ({"sweep": "rows: {min: 1}, cols: [64]"}, "only --effort deep"),
    ],
)
def test_the_run_says_why_not(case, run, keys, why):
    results = run(case("good", **keys), devices=[POCL])
    assert not beyond(results) and {check.status for check in results.checks} == {"pass"}
    assert why in results.kernels[0].not_large if why else not results.kernels[0].not_large


def test_a_range_that_where_keeps_small_is_not_cut_short(case, run):
    results = run(case("good", where="[x.size < 30000]"), devices=[POCL])
    assert max(check.size for check in results.checks) > large.ORDINARY


def test_an_open_range_goes_there_at_deep_effort(case, run):
    results = run(case("wrapped_read", sweep="rows: {min: 1}, cols: [64]"), devices=[POCL], effort="deep")
    assert beyond(results)["wrapped_read"].reason == "value"


def test_the_real_threshold_needs_a_gpu(case, run, monkeypatch):
    monkeypatch.setattr(large, "THRESHOLD", 1 << 31)
    results = run(case("good", sweep="rows: {min: 1, max: 100000000}, cols: [64]"), devices=[POCL])
    assert results.kernels[0].not_large == "it needs a GPU"


def test_a_crash_that_a_watchdog_may_have_caused_is_no_failure(monkeypatch):
    def finish():
        raise Fault("crash", "CUDA_ERROR_LAUNCH_TIMEOUT")

    with pytest.raises(Fault):
        repeating.wait(finish, is_hardware=True)
    monkeypatch.setattr(repeating, "_WATCHDOG", -1)
    with pytest.raises(Skip):
        repeating.wait(finish, is_hardware=True)


LONG = """
    #define SUM(name, T) kernel void name(global const float *data, global float *y, long n) { \\
        float sum = 0; for (long i = 0; i < n; i++) sum += data[(T)i]; *y = sum; }
    #define ARGMAX(name, T) kernel void name(global const float *data, global long *y, long n) { \\
        long at = 0; for (long i = 0; i < n; i++) if (data[i] > data[at]) at = i; *y = (T)at; }
    #define GATHER(name, T) kernel void name(global const float *data, global const long *indices, global float *y) { \\
        for (int i = 0; i < 5; i++) y[i] = data[(T)indices[i]]; }
    KIND(good, long)
    KIND(wrapped, ushort)
"""


@pytest.mark.parametrize(
    ("op", "kind", "more", "y"),
    [
        ("reduce_sum", "SUM", "", ""),
        ("argmax", "ARGMAX", "", "dtype: i64"),
        ("gather", "GATHER", "indices: {shape: [5], dtype: i64}", ""),
    ],
)
def test_a_long_axis_that_is_reduced_or_indexed_is_padded_with_zeros(write, run, op, kind, more, y):
    write("long.cl", LONG.replace("KIND", kind))
    kernels = ", ".join(
        f"{{name: {name}, entry: {name}, source: long.cl, threads: [1]}}" for name in ("good", "wrapped")
    )
    text = f"""
        op: {op}
        sweep: {{n: {{min: 1, max: 100000}}}}
        inputs: {{data: {{shape: [n], values: normal}}, {more}}}
        outputs: {{y: {{{y}}}}}
        kernels: [{kernels}]
        """
    results = run(write("long.yaml", text), devices=[POCL])
    found = beyond(results)
    assert found["good"].status == "pass" and found["good"].size > 2 * large.THRESHOLD
    assert [check for check in results.checks if check.status == "fail"] == [found["wrapped"]]
