"""junit.xml: a suite for each case, and a test for each kernel on each device.

A test fails just when it fails the run or the gate. Expected and known failures are skipped, as pytest's are.
"""

import re
from collections import defaultdict
from dataclasses import replace
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from gpudiff.reports.findings import Findings, explain
from gpudiff.reports.omissions import omissions, why_unchecked
from gpudiff.results.finding import Finding
from gpudiff.results.model import Results
from gpudiff.results.summary import Row
from gpudiff.results.wording import why_skipped
from gpudiff.text import printable


def render_junit(results: Results, rows: list[Row], findings: Findings) -> bytes:
    tests: dict[tuple[str, str], Row | None] = {(row.name, device): row for row in rows for device in row.cells or [""]}
    blocking = defaultdict(list)
    for finding in findings.items:
        if finding.blocks:
            blocking[finding.kernel, finding.device].append(finding)
            tests.setdefault((finding.kernel, finding.device), None)
    if not findings.clean and not blocking:
        blocking["", ""].append(Finding("nothing checked", findings.headline))
        tests["", ""] = None

    root = Element("testsuites", name="gpudiff", time=f"{results.seconds:.3f}")
    suites: dict[str, Element] = {}
    for (name, device), row in tests.items():
        case, _, kernel = name.partition("/") if name else ("gpudiff", "", "run")
        if case not in suites:
            suites[case] = SubElement(root, "testsuite", name=case)
        title = f"{kernel}@{device}" if device else kernel
        test = SubElement(suites[case], "testcase", classname=case, name=title, time="0")
        if found := blocking.get((name, device)):
            failure = SubElement(test, "failure", type=found[0].kind, message=found[0].message)
            failure.text = "\n".join(explain(results, finding) for finding in found)
        elif row and (why := _why_skipped(results, row, device)):
            SubElement(test, "skipped", message=why)
        if row and device and (omitted := omissions(results, [replace(row, cells={device: row.cells[device]})])):
            SubElement(test, "system-out").text = "\n".join(omitted)
    for group in (root, *suites.values()):
        for key, tag in ("tests", "testcase"), ("failures", "failure"), ("errors", "error"), ("skipped", "skipped"):
            group.set(key, str(len(list(group.iter(tag)))))
    del root.attrib["skipped"]  # junit-10.xsd allows it only on a suite
    indent(root)
    # XML 1.0 cannot hold control characters or these two, even escaped.
    text = re.sub("[\ufffe\uffff]", "\ufffd", printable(tostring(root, encoding="unicode")))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'.encode(errors="replace")


def _why_skipped(results: Results, row: Row, device: str) -> str | None:
    return why_skipped(row.cells[device]) if device else f"not checked on any device: {why_unchecked(results, row)}"
