"""report.html: the files of page/ and the results, in one file that draws itself.

Checks are stored as columns, and what they share only once. Whatever could grow without bound is capped.
"""

import re
from bisect import bisect_left
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from gpudiff.filters import without_release
from gpudiff.reports.findings import Findings, replay, run_of
from gpudiff.reports.omissions import kernel_gaps, unused_requests, why_unchecked
from gpudiff.results.harm import SLIGHT, diagnosis_of_node, most_harmful
from gpudiff.results.merge import runs_of, seed_of
from gpudiff.results.model import HISTOGRAM_EDGES, Check, Detail, Results
from gpudiff.results.nodes import CONTROL, NOT_COMPARED, WHOLE_MODEL, by_cause
from gpudiff.results.summary import Cell, Row, replay_command
from gpudiff.results.wording import UNJUDGED

PAGE = Path(__file__).with_name("page")
SCRIPTS = (
    *("dom", "words", "data", "links", "heat", "plot", "check", "sweep", "accuracy", "gaps", "findings", "model"),
    *("kernel", "filters", "matrix", "devices", "releases", "overview", "main"),
)
# In characters. Past a total, each kernel keeps its first, and loses the later ones.
MAX_MESSAGE, ALL_MESSAGES = 4000, 600_000
MAX_SOURCE, ALL_SOURCES = 200_000, 1_000_000
ALL_DETAILS = 1_800_000

_RUN_FIELDS = ("started", "seconds", "seed", "effort", "shard", "selection")
_ESCAPED = re.compile("['\"$`%\u2018-\u201e]")  # in some shell, even between quotes
_BIN = partial(bisect_left, HISTOGRAM_EDGES)
_LETTERS = bytes((ord("a") + i) % 256 for i in range(256))


def render_html(results: Results, rows: list[Row], findings: Findings) -> bytes:
    # With every "<" escaped, no text of the user's can end the script element.
    data = msgspec.json.encode(_data(results, rows, findings)).replace(b"<", b"\\u003c")
    script = b"\n".join((PAGE / f"{name}.js").read_bytes() for name in SCRIPTS)
    page = (PAGE / "index.html").read_bytes().replace(b"/*style*/", (PAGE / "style.css").read_bytes())
    return page.replace(b"/*script*/", script).replace(b"/*data*/", data)


def _data(results: Results, rows: list[Row], findings: Findings) -> dict[str, Any]:
    cells = [cell for row in rows for cell in row.cells.values()]
    checks = [check for cell in cells for check in cell.checks]
    listed = len(checks)
    diagnosed = [check for d in results.diagnoses for check in (d.smallest, d.nearest_pass) if check]
    checks += diagnosed
    number = {id(check): i for i, check in enumerate(checks)}
    # Round by round, so that one kernel's many failures do not crowd out another's first.
    ranked = [(-1, number[id(check)]) for check in diagnosed] + [
        (rank, number[id(check)])
        for cell in cells
        if cell.counts["fail"]
        for rank, check in enumerate(sorted(cell.failures, key=lambda check: (check.detail is None, check.size)))
    ]
    runs = runs_of(results)

    def numbered(check: Check | None) -> int | None:
        return number.get(id(check))

    new = {id_ for finding in findings.items for id_ in finding.new or ()}
    return {
        "headline": findings.headline,
        "clean": findings.clean,
        "gated": findings.gated,
        "findings": [
            asdict(f) | {"check": numbered(f.check), "blocks": f.blocks, "new": f.new is not None}
            for f in findings.items
        ],
        "new": [i for i, check in enumerate(checks[:listed]) if check.id in new],
        "runs": [{key: getattr(run, key) for key in _RUN_FIELDS} for run in runs],
        "versions": results.versions,
        "devices": [asdict(device) | {"family": without_release(device.id)} for device in results.devices],
        "unused": list(unused_requests(results, rows)),
        "incidents": results.incidents,
        "cases": results.cases,
        "kernels": [
            {
                "kernel": row.kernel,
                "verdict": row.verdict,
                "gaps": list(kernel_gaps(row)) if row.cells else [f"Not checked: {why_unchecked(results, row)}"],
                "cells": [_cell(results, device, cell, numbered) for device, cell in row.cells.items()],
            }
            for row in rows
        ],
        "diagnoses": [
            asdict(d) | {"smallest": numbered(d.smallest), "nearest_pass": numbered(d.nearest_pass)}
            for d in results.diagnoses
        ],
        "listed": listed,
        "sources": _sources(results.sources),
        "replays": _replays(results, checks),
        "escapedReplays": {i: replay(results, check) for i, check in enumerate(checks) if _ESCAPED.search(check.id)},
        "words": {"unjudged": UNJUDGED, "notCompared": NOT_COMPARED, "notNodes": [WHOLE_MODEL, CONTROL]},
        "slight": SLIGHT,
        "edges": HISTOGRAM_EDGES,
        "seed": [seed_of(results, check) for check in checks] if len(runs) > 1 else None,
        **_columns(checks),
        **_evidence([(i, checks[i]) for _, i in sorted(ranked)]),
    }


def _cell(results: Results, device: str, cell: Cell, numbered: Callable[[Check], int | None]) -> dict[str, Any]:
    worst = most_harmful(results, cell) if cell.counts["fail"] else None
    causes = by_cause(cell.checks).values() if cell.is_model else []
    return {
        "device": device,
        "verdict": cell.verdict,
        "length": len(cell.checks),
        "unproven": cell.unproven,
        "harm": worst and worst.words,
        "worst": worst and numbered(worst.check),
        "causes": [
            {"failures": list(map(numbered, same)), "diagnosis": diagnosis_of_node(results, same[0])} for same in causes
        ],
    }


def _columns(checks: list[Check]) -> dict[str, Any]:
    """A site is what a check shares with its twins on other kernels and devices, and with a model's other nodes."""
    numbers: dict[tuple[str, str, str], int] = {}
    sites: list[Any] = []
    outcomes: dict[tuple[str, str | None, str | None], int] = {}
    nodes: dict[tuple[str, str | None, bool], int] = {}
    site, node = [], {}
    for i, check in enumerate(checks):
        name = check.id.removeprefix(f"{check.case}/{check.kernel}/").removesuffix(f"@{check.device}")
        if check.node:
            node[i] = nodes.setdefault((check.node, check.op, name.endswith(check.node)), len(nodes))
            name = name.removesuffix(check.node)
        site.append(numbers.setdefault((check.case, name, check.dtype), len(sites)))
        if site[-1] == len(sites):
            sites.append([name, check.point, check.values, int(check.stress), check.layout, check.dtype, check.size])
    return {
        "sites": sites,
        "site": site,
        "nodes": list(nodes),
        "node": node,
        "outcome": [outcomes.setdefault((c.status, c.reason, c.remark), len(outcomes)) for c in checks],
        "outcomes": [[status, _clip(reason or "", 400), remark] for status, reason, remark in outcomes],
        "unjudged": {i: check.unjudged for i, check in enumerate(checks) if check.unjudged},
        # An error just over its budget keeps every digit, so as not to round to the budget itself.
        "worst": [c.worst if not c.worst or 1 < c.worst < 1.1 else float(f"{c.worst:.3g}") for c in checks],
        "ulp": [check.ulp and float(f"{check.ulp:.2g}") for check in checks],
    }


def _evidence(failures: list[tuple[int, Check]]) -> dict[str, Any]:
    texts: dict[str, int] = {}
    messages, details = {}, {}
    text_room, detail_room = ALL_MESSAGES, ALL_DETAILS
    for i, check in failures:
        if check.message and text_room > 0:
            text = _clip(check.message, MAX_MESSAGE)
            text_room -= 12 + (0 if text in texts else len(text))
            messages[i] = texts.setdefault(text, len(texts))
        if check.detail and detail_room > 0:
            details[i] = msgspec.Raw(encoded := msgspec.json.encode(_detail(check.detail)))
            detail_room -= len(encoded)
    return {"texts": list(texts), "messages": messages, "details": details}


def _detail(detail: Detail) -> dict[str, Any]:
    """Each cell of the heat map becomes a letter: its bin in the histogram."""
    heat = [bytes(map(_BIN, row)).translate(_LETTERS).decode() for row in detail.heat]
    return asdict(detail) | {"heat": heat}


def _sources(sources: dict[str, str]) -> dict[str, str]:
    limit = MAX_SOURCE
    while sum(min(len(text), limit) for text in sources.values()) > ALL_SOURCES:
        limit //= 2
    return {name: _clip(text, limit) for name, text in sources.items()}


def _replays(results: Results, checks: list[Check]) -> dict[str, str]:
    """For each seed, case and device, the command with a NUL between quotes, where the id goes."""
    examples = {(seed_of(results, check), check.case, check.device): check for check in checks}
    return {
        f"{seed}/{case}/{device}": replay_command(run_of(results, check), replace(check, id="\0"))
        for (seed, case, device), check in examples.items()
    }


def _clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}\n… ({len(text) - limit:,} more characters)"
