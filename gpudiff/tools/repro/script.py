"""Runs the check in check.json. Exits 1 while the bug is there, 0 once it is fixed, and 2 if it cannot tell."""

import argparse
import importlib
import json
import multiprocessing
import os
import re
import signal
import struct
import sys
from pathlib import Path
from typing import Any

FIXED, BUG, CANNOT_RUN = 0, 1, 2
STARTUP_SECONDS = 120
Json = dict[str, Any]


def as_bytes(value: Json) -> Json | bytes:
    """Decode the two ways in which check.json spells bytes: as packed numbers, and as a file."""
    if value.keys() == {"format", "values"}:
        return struct.pack(value["format"], *value["values"].values())
    return Path(value["bytes_of"]).read_bytes() if value.keys() == {"bytes_of"} else value


def inlined(file: Path, folders: list[Path], parents: tuple[Path, ...] = ()) -> str:
    """Read a C file, with each header that lies in this folder in place of its #include."""
    lines, guard = [f'#line 1 "{file.as_posix()}"'], "ONCE_" + file.as_posix().encode().hex()
    for number, line in enumerate(file.read_text("utf-8-sig").split("\n"), 1):
        named = re.match(r'\s*#\s*include\s*["<](.+?)[">]', line)
        found = [folder / named[1] for folder in (file.parent, *folders)] if named else []
        if header := next((Path(os.path.normpath(path)) for path in found if path.is_file()), None):
            line = "" if header in (*parents, file) else inlined(header, folders, (*parents, file))
            line += f'\n#line {number + 1} "{file.as_posix()}"'
        lines.append(line)
    code, once = re.subn(r"(?m)^[ \t]*#\s*pragma\s+once\b", "", "\n".join(lines))
    return f"#ifndef {guard}\n#define {guard}\n{code}\n#endif" if once else code


def with_code(program: Json) -> Json:
    """Add the kernel's text, as it now is on disk."""
    if "defines" not in program:
        return program | {"code": Path(program["file"]).read_text("utf-8-sig")}
    code = "".join(f"#define {name} {value}\n" for name, value in program["defines"].items())
    code += inlined(Path(program["file"]), list(map(Path, program["include"])))
    return program | {"code": code, "trimmed": code if program["trimmed"] else ""}


def suits(about: Json, check: Json, choice: str) -> bool:
    """Return whether a device is the one that `choice` asks for."""
    same_id = re.fullmatch(re.escape(about["id"]) + r"(-\d)?", check["device"]["id"]) is not None
    return {
        "the same device": same_id and about["name"] == check["device"]["name"],
        "the same id": same_id,
        "any device": not about.get("max_elements"),  # but a simulator
    }.get(choice, choice in "{id} {name} {driver}".format(**about).lower())


def child(pipe: Any, check: Json, driver: Any, choice: str) -> None:
    """Open a device and run the check. Sends "ok" after each stage, or a kind of failure and its message."""
    from gpudiff.backends.launching import Fault
    from gpudiff.tools.repro.compare import filled, problems

    for name, value in driver.environment.items():
        os.environ[name] = value or ""
        if value is None:
            del os.environ[name]
    try:
        launcher = opened(check, driver.suffix, choice)
        pipe.send(("ok", "device: {name} ({id}, {driver})".format(**launcher.about)))
        compiled = [launcher.compile(with_code(program)) for program in check["programs"]]
        if not all(program["entry"] for program in check["programs"]):
            check["repeats"] = 0  # its parameters are not known, so it can only be compiled
        pipe.send(("ok", ""))
        for _ in range(check["repeats"]):
            buffers = filled(check)
            changes = launcher.run(check["request"], compiled, buffers)
            launcher.finish()
            after = buffers | dict(changes)
            is_partial = check["request"].get("sampled") and launcher.about.get("max_sampled")  # two groups ran
            if not is_partial and (found := problems(check, after)):
                raise Fault("value", "\nFAIL: ".join(found))
            pipe.send(("ok", ""))
        pipe.send(("done", ""))
    except Fault as fault:
        pipe.send((fault.reason, str(fault)))
    except Exception as error:
        pipe.send(("error", f"{type(error).__name__}: {error}"))


def opened(check: Json, suffix: str, choice: str) -> Any:
    seen = []
    for opener in importlib.import_module("standalone.launcher").Launcher.find():
        try:
            launcher = opener()
        except Exception as error:
            seen.append(str(error))
            continue
        if suits(launcher.about | {"id": launcher.about["id"] + suffix}, check, choice):
            return launcher
        seen.append(f"{launcher.about['id']}{suffix} is not the device asked for")
    raise LookupError("; ".join(seen) or "a driver has no device")


def attempt(check: Json, driver: Any, choice: str) -> tuple[str, str, str]:
    """Run the check in a process of its own, as kernels crash and hang. Returns the last stage, and how it ended."""
    context = multiprocessing.get_context("spawn")
    pipe, theirs = context.Pipe(duplex=False)
    process = context.Process(target=child, args=(theirs, check, driver, choice))
    process.start()
    theirs.close()
    try:
        for stage in ("open", "compile", *["run"] * (check["repeats"] + 1)):
            seconds = check["seconds"] if stage == "run" else STARTUP_SECONDS
            kind, message = pipe.recv() if pipe.poll(seconds) else ("timeout", f"no answer in {seconds:g} s")
            if kind != "ok":
                break
            if message:
                show(message)
    except (EOFError, BrokenPipeError):
        process.join()
        code = process.exitcode or 0
        kind = "error" if code in (-2, -9, -15, 77) else "death"  # killed from outside, or the runtime's refusal
        message = f"the process died: {signal.strsignal(-code) if code < 0 else f'exit code {code}'}"
    finally:
        process.kill()
    return stage, kind, message


def is_bug(check: Json, stage: str, kind: str, message: str) -> bool:
    """Return whether this ending is the bug. One that a broken machine can cause counts only if it was reported."""
    if kind == "death":
        return stage == "run" or check["reason"] == "crash"
    if kind in ("timeout", "cut-short"):
        return bool(check["reason"] == "timeout")
    if kind in ("compile", "crash"):
        return kind == check["reason"] and check["error"] in message
    return kind != "error"


def verdict(wanted: str | None) -> tuple[int, str]:
    check = json.loads(Path("check.json").read_text(encoding="utf-8"), object_hook=as_bytes)
    os.environ.update(check["settings"] | os.environ)
    drivers = importlib.import_module("standalone.launcher").Launcher.drivers()
    choices = ["the same device", "the same id", *(["any device"] if check["any_device"] else [])]
    refusals = ["no device opened"]
    for choice in [wanted.lower()] if wanted else choices:
        for driver in drivers:
            stage, kind, message = attempt(check, driver, choice)
            if stage == "open":
                refusals.append(message)
            elif kind == "done":
                return FIXED, "PASS (the report is from {name}, with {driver})".format(**check["device"])
            elif is_bug(check, stage, kind, message):
                return BUG, f"FAIL: {message}"
            else:
                raise RuntimeError(f"({stage}) {message}")
    raise RuntimeError("\n".join(dict.fromkeys(refusals)))


def show(text: str) -> None:
    """Print text, so that a driver's or kernel's words can neither drive the terminal nor fail to encode."""
    text = "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)
    print(text.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding), flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", help="part of a device's id or name; by default the one in the report")
    wanted = parser.parse_args().device
    try:
        os.chdir(Path(__file__).resolve().parent)
        code, report = verdict(wanted)
    except Exception as error:
        code, report = CANNOT_RUN, f"CANNOT RUN: {error}\nThis says nothing about the bug. See README.md."
    show(report)
    return code


if __name__ == "__main__":
    sys.exit(main())
