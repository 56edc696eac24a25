"""The questions that walk column lineage: on wide tables, and from the command line in a dense warehouse."""

import contextlib
import functools
import os
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

from benchmarks.bench_answers import compare, heading
from benchmarks.bench_store import heading as table_heading
from benchmarks.bench_store import row
from contrail.client.remote import API as PREFIX
from contrail.store import Store
from tests.support.events import ask, change, load
from tests.support.large_graphs import dense_layers, wide_chain
from tests.support.programs import free_port, running

WIDTHS = (100, 1_000)
MODELS = (300, 3_000)
TURNS = 3
CONTRAIL = [sys.executable, "-m", "contrail"]
BARE = ["impact", "dense.report"]
COMMANDS = (
    ["impact", "dense.source"],
    ["impact", "dense.source", "--json"],
    ["impact", "dense.source", "--column", "c1"],
    ["why", "dense.report"],
    ["pii"],
    ["pii", "--json"],
)


def _filled(path, events, source, tagged):
    store = Store(f"sqlite:///{path}")
    load(store, list(events))
    columns = ", ".join(f"c{number}: {{tags: pii}}" for number in range(tagged))
    change(store, "apply", text=f"datasets: [{{name: {source}, columns: {{{columns}}}}}]")
    return store


def by_width(folder):
    with contextlib.ExitStack() as opened:
        stores = [opened.enter_context(_filled(folder / f"w{n}.db", wide_chain(n), "wide.t0", n)) for n in WIDTHS]
        middle = ask(stores[0], "search", text="wide.t5")["datasets"][0]["id"]
        questions = {
            "`impact` of the first table": ("impact", {"name": "wide.t0"}),
            "`pii`, with each of its columns tagged": ("pii", {}),
            "`lineage`": ("lineage", {"name": "wide.t0"}),
            "`why`": ("why", {"name": "wide.t10"}),
            "`unused`": ("unused", {}),
            "A column's graph": ("neighbourhood", {"id": middle, "column": "c1"}),
            "A dataset's page": ("dataset", {"id": middle}),
        }
        heading(WIDTHS, "columns")
        for label, (question, given) in questions.items():
            compare(label, [functools.partial(ask, store, question, **given) for store in stores], turns=9)


def _cost(arguments, url):
    """A command's CPU seconds, and its peak in MB."""
    # A child of this process would start with this one's peak.
    starter = "import os, subprocess as s, sys; s.run(sys.argv[1:], stdout=s.DEVNULL, check=True); import resource as r"
    starter += "; u = r.getrusage(r.RUSAGE_CHILDREN); print(u.ru_utime + u.ru_stime, u.ru_maxrss / 1024)"
    command = [sys.executable, "-c", starter, *CONTRAIL, *arguments]
    return tuple(map(float, subprocess.check_output(command, env=os.environ | {"CONTRAIL_STORE": url}).split()))


def _medians(runs, turns):
    """For each `(arguments, url)`. They take turns."""
    costs = [[_cost(*each) for each in runs] for _ in range(turns)]
    return [tuple(map(statistics.median, zip(*taken, strict=True))) for taken in zip(*costs, strict=True)]


def by_models(small, large):
    table_heading("Command", *(f"CPU s, {n:,} models" for n in MODELS), "Times a bare question", "Peak MB")
    for arguments in COMMANDS:
        (bare, _), (few, _), (many, peak) = _medians([(BARE, small), (arguments, small), (arguments, large)], TURNS)
        row(f"`{' '.join(arguments)}`", f"{few:.2f}", f"{many:.2f}", f"{many / bare:.1f}", f"{peak:.0f}")


def start_up(small, large):
    table_heading("Models", "`contrail --version`, CPU s", "A bare question", "Ratio")
    for models, url in zip(MODELS, (small, large), strict=True):
        (version, _), (bare, _) = _medians([(["--version"], url), (BARE, url)], 3 * TURNS)
        row(f"{models:,}", f"{version:.2f}", f"{bare:.2f}", f"{bare / version:.1f}")


def _megabytes(process, field):
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return next(f"{int(line.split()[1]) / 1024:.0f}" for line in lines if line.startswith(field))


def in_server(url, log):
    table_heading("The server's MB", "Before", "Peak so far", "After")
    port = free_port()
    with running([*CONTRAIL, "serve", "--port", str(port), "--store", url], log, port=port) as server:
        for question in ("why?name=dense.report", "pii", *["impact?name=dense.source"] * 2):
            before = _megabytes(server, "VmRSS")
            with urllib.request.urlopen(f"http://127.0.0.1:{port}{PREFIX}/ask/{question}") as reply:
                reply.read()
            time.sleep(3)
            row(f"`{question.partition('?')[0]}`", before, _megabytes(server, "VmHWM"), _megabytes(server, "VmRSS"))


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        by_width(folder)
        urls = []
        for models in MODELS:
            with _filled(folder / f"d{models}.db", dense_layers(models), "dense.source", 3) as store:
                urls.append(store.url)
        by_models(*urls)
        start_up(*urls)
        in_server(urls[-1], folder / "serve.log")
