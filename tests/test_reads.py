import os
import py_compile
import subprocess
import sys

import pytest

from gpudiff.reads import VARIABLE, Reads


@pytest.fixture
def logged(tmp_path):
    """Runs Python code in the test's folder. Returns what it printed, and what it read."""
    (logs := tmp_path / "logs").mkdir()

    def logged(code):
        command = [sys.executable, "-c", f"import gpudiff.reads; gpudiff.reads.log_reads()\n{code}"]
        env = os.environ | {VARIABLE: str(logs)}
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert not done.stderr
        return done.stdout.strip(), Reads(logs)

    return logged


def test_modules_data_and_missing_files_count_but_not_libraries_or_what_the_run_made(logged, write, tmp_path):
    files = {write("helper.py", "import click, csv"), write("table.bin", "1"), tmp_path / "absent.h"}
    _, reads = logged(
        """
import contextlib, os, tempfile, helper
open("table.bin").read()
with contextlib.suppress(OSError): open("absent.h")
open("draft", "w").close(); open("draft"); os.replace("draft", "cached"); open("cached")
os.link("cached", inner := tempfile.mkdtemp(dir=os.getcwd()) + "/inner"); open(inner)
os._exit(1)"""
    )
    assert not reads.changed()
    assert reads.stamps.keys() == files
    for file in (*files, tmp_path / "cached"):
        file.write_text("other")
    assert reads.changed() == files


def test_bytecode_of_the_same_size_and_second_is_not_trusted(logged, write):
    helper = write("helper.py", "x = 1 + 1")
    py_compile.compile(str(helper))
    before = helper.stat()
    helper.write_text("x = 1 - 1")
    os.utime(helper, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert logged("import helper; print(helper.x)")[0] == "0"


def test_a_module_that_loads_from_its_bytecode_counts(logged, write):
    helper = write("helper.py", "x = 1")
    later = helper.stat().st_mtime + 10
    os.utime(py_compile.compile(str(helper)), (later, later))
    _, reads = logged("import helper")
    assert not reads.changed() and reads.stamps.keys() == {helper}
