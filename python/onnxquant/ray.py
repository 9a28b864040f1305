"""Run batches and calibrations on a Ray cluster: `pip install 'onnxquant[ray]'`.

All nodes need this package, and must see the files, and the current folder, under the same paths.
"""

from __future__ import annotations

import json
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import ray

from onnxquant._program import Error, FilePath, Finished, Report, flags_of, run, write_file

__all__ = ["batch", "calibrate"]


class KilledError(Exception):
    """The program itself died, as when its node goes down. Ray then tries again."""


def _run_here(
    words: list[str], folder: str, report: FilePath | None = None, kept_junit: FilePath | None = None
) -> tuple[Finished, str]:
    """With the JUnit text of a batch."""
    is_batch = words[0] == "batch"
    with tempfile.TemporaryDirectory(prefix="onnxquant-") as scratch:
        junit = Path(scratch, "junit.xml") if kept_junit is None else Path(kept_junit)
        finished = run([*words, f"--junit={junit}"] if is_batch else words, report=report, folder=folder)
        if finished.status < 0:
            raise KilledError(f"quantize died of signal {-finished.status}.")
        return finished, junit.read_text(encoding="utf-8") if finished.report else ""


def _nodes() -> list[dict[str, float]]:
    if not ray.is_initialized():
        ray.init()
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def _gpus_for(words: Sequence[str]) -> int:
    on_gpu = {"--provider=cuda", "--verify-provider=cuda", "--verify-provider=tensorrt"}
    return int(any(word.lower() in on_gpu for word in words))


def _run_all(
    calls: Sequence[tuple[list[str], int]], threads: int, retries: int
) -> Iterator[tuple[int, tuple[Finished, str] | Error]]:
    """Each call has its words and its bytes of memory. They are given back as they end, with their positions."""
    # A request that no node can meet would wait for ever. One without workers yet is taken to scale up.
    able = [node for node in _nodes() if node.get("CPU", 0) >= threads]
    if not able and any(node.get("CPU") for node in _nodes()):
        raise Error(f"No node of the cluster has {threads} cores. Lower `threads`.", 2)
    if able and any(_gpus_for(words) for words, _ in calls) and not any(node.get("GPU") for node in able):
        raise Error("No node of the cluster has a GPU, which this provider needs.", 2)
    most_memory = max((node.get("memory", 0) for node in able), default=sys.maxsize)
    task = ray.remote(num_cpus=threads, max_retries=retries, retry_exceptions=[KilledError])(_run_here)
    running = {
        task.options(memory=int(min(memory, most_memory)) or None, num_gpus=_gpus_for(words)).remote(
            [*words, f"--threads={threads}"], str(Path.cwd())
        ): at
        for at, (words, memory) in enumerate(calls)
    }
    try:
        while running:
            (ended,), _ = ray.wait(list(running))
            try:
                result = ray.get(ended)
            except ray.exceptions.RayError as error:
                result = Error(f"Its Ray task failed: {error}")
            yield running.pop(ended), result
    finally:
        for left in running:
            ray.cancel(left)


def _junit(plan: str, cases: dict[int, str | Error]) -> str:
    """The dry run's file, with the cases that have run since."""
    root = ElementTree.fromstring(plan)
    suite = root[0]
    for at, case in cases.items():
        if isinstance(case, Error):
            suite[at][0].tag, suite[at][0].attrib = "failure", {"type": "failed", "message": str(case)}
        else:
            suite[at] = ElementTree.fromstring(case)[0][0]
    suite.set("failures", str(len(suite.findall("*/failure"))))
    suite.set("skipped", "0")
    suite.set("time", f"{sum(float(case.attrib['time']) for case in suite):.3f}")
    return ElementTree.tostring(root, encoding="unicode", xml_declaration=True) + "\n"


def batch(
    *models: FilePath,
    threads: int = 1,
    retries: int = 3,
    report: FilePath | None = None,
    junit: FilePath | None = None,
    quiet: bool = False,
    **options: Any,
) -> Report:
    """`quantize batch`, with a Ray task for each model that is not up to date. Returns the same report.

    A task asks for `threads` cores and the model's estimated memory, and runs up to `retries` more times if its worker
    dies. Where a model failed or missed its gate, the others still run, and `Error` then carries the report.
    """
    if refused := sorted(options.keys() & {"shard", "jobs", "dry_run"}):
        raise Error(f"`{refused[0]}` cannot go with Ray, which shares out the models itself.", 2)
    words = ["batch", *flags_of({"models": models, **options})]
    # It also checks that the report and the JUnit file may be written.
    plan, planned_junit = _run_here([*words, "--dry-run"], str(Path.cwd()), report, junit)
    plan.warn()
    if plan.report is None:
        raise plan.error()

    rows = plan.report["models"]
    pending = [at for at, row in enumerate(rows) if row["status"] == "pending"]
    pending.sort(key=lambda at: -rows[at]["memory_bytes"])
    calls = [([*words, f"--shard={at + 1}/{len(rows)}"], rows[at]["memory_bytes"]) for at in pending]
    cases: dict[int, str | Error] = {}
    for position, result in _run_all(calls, threads, retries):
        at = pending[position]
        if not isinstance(result, Error):
            result[0].warn()
            ran = result[0].report["models"] if result[0].report else None
            if ran is None:
                result = result[0].error()
            elif [row["name"] for row in ran] != [rows[at]["name"]]:
                result = Error("The worker sees other models than the driver. They need the same files.")
            else:
                rows[at], cases[at] = ran[0], result[1]
        if isinstance(result, Error):
            rows[at].update(status="failed", error=str(result))
            cases[at] = result
        if not quiet:
            print(f"[{len(cases)}/{len(pending)}] {rows[at]['name']}: {rows[at]['status']}", file=sys.stderr)

    counts = plan.report["counts"]
    counts.update({status: sum(row["status"] == status for row in rows) for status in counts})
    if report is not None:
        write_file(report, json.dumps(plan.report, indent=2) + "\n")
    if junit is not None:
        write_file(junit, _junit(planned_junit, cases))
    if errors := [f"{row['name']}: {row['error']}" for row in rows if row["error"]]:
        raise Error("\n".join(errors), 1 if counts["failed"] else 3, plan.report)
    return plan.report


def calibrate(
    model: FilePath,
    output: FilePath,
    *,
    parts: int | None = None,
    threads: int = 1,
    memory: int = 0,
    retries: int = 3,
    **options: Any,
) -> None:
    """`quantize calibrate` in `parts` tasks, by default as many as can run at once. Each asks for `memory` bytes.

    `output` gets the bytes that one run would write, and is for `load_calibration`.
    """
    count = parts or max(sum(int(node.get("CPU", 0)) // threads for node in _nodes()), 1)
    words = ["calibrate", *flags_of({"model": model, **options})]
    Path(output).parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".onnxquant-", dir=Path(output).parent) as shared:
        files = [Path(shared, f"{part}.json") for part in range(count)]
        calls = [([*words, f"--shard={at + 1}/{count}", f"--output={file}"], memory) for at, file in enumerate(files)]
        for _, result in _run_all(calls, threads, retries):
            if isinstance(result, Error):
                raise result
            result[0].warn()
            if result[0].status != 0:
                raise result[0].error()
        merged = run([*words, *flags_of({"load_calibration": files, "output": output})])
    if merged.status != 0:
        raise merged.error()
