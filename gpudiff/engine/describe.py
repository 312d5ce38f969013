"""A kernel as the results record it."""

from gpudiff.backends import backend
from gpudiff.case import BaseCase, Case, Kernel
from gpudiff.engine.coverage import coverage
from gpudiff.engine.tasks import tasks
from gpudiff.errors import UserError
from gpudiff.files import read_text
from gpudiff.oracle.declared import declared
from gpudiff.plan.crossings import uncrossed
from gpudiff.plan.device import DeviceInfo
from gpudiff.plan.programs import program, source
from gpudiff.plan.scope import Scope
from gpudiff.plan.setups import Setup
from gpudiff.results import model

_NO_DETECTOR = "races in workgroup memory were not looked for, as its driver cannot run the race detector"


def kernel_entry(case: BaseCase, kernel: Kernel, setups: list[Setup]) -> model.KernelEntry:
    """Returns what is recorded of any kernel, whether its case has an op or a model."""
    return model.KernelEntry(
        case=case.name,
        name=kernel.name,
        backend=kernel.backend,
        expect=kernel.expect,
        expect_on=kernel.expect_on,
        note=kernel.note,
        precision=declared(kernel, None),
        coverage=coverage(case, kernel, setups),
    )


def describe(
    case: Case, kernel: Kernel, setups: list[Setup], devices: list[DeviceInfo], sources: dict[str, str]
) -> model.KernelEntry:
    """Returns the kernel's record, and adds its files to `sources`."""
    files = {str(step.source): read_text(step.source, step.place) for step in kernel.passes}
    compiled = backend(kernel.backend).kind == "compiled"
    own = [device for device in devices if compiled and device.backend == kernel.backend]
    entry = kernel_entry(case, kernel, setups)
    for task in tasks(case, [kernel], setups[:8], own)[:1]:
        scope = Scope(case, task.setup.point).on(kernel, own[0])
        for step in kernel.passes:
            try:
                files |= source(step, scope).files
                if not any(device.detects_races for device in own) and program(step, scope).signature.local_bytes:
                    entry.device_gaps = {device.id: _NO_DETECTOR for device in own}
            except UserError:  # its defines need an output's shape; the launch reports any real mistake
                continue
    sources |= files
    entry.defines = {name: value.text for step in kernel.passes for name, value in step.defines.items()}
    entry.sources, entry.uncrossed = list(files), uncrossed(case, kernel, setups)
    return entry
