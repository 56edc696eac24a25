"""Draw the answer to `lineage`: as a tree in the terminal, or as Mermaid or DOT."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from rich.console import Console
from rich.text import Text

from contrail.answers.questions.lineage import LineageJob, LineageReply
from contrail.cli.findings import gap_section
from contrail.cli.output import counted, printable
from contrail.cli.terminal import plain_console

_STATE_STYLES = {"FAILED": "bold red", "ABORTED": "red", "RUNNING": "yellow"}
_COVERAGE = {"none": "unseen", "partial": "partly seen"}
_HEADINGS = {"up": "Upstream", "down": "Downstream"}
_UNICODE = {"fork": "├─", "last": "└─", "pipe": "│ ", "up": "◀ ", "down": "▶ ", "dataset": "● "}
_ASCII = {"fork": "|-", "last": "`-", "pipe": "| ", "up": "< ", "down": "> ", "dataset": "* "}


class Branch(NamedTuple):
    node: str
    datasets: frozenset[str] = frozenset()
    """For a job, the datasets on its far side that belong under it here."""


def print_graph(answer: LineageReply, console: Console | None = None) -> None:
    console = console or plain_console()
    glyphs = _ASCII if console.options.ascii_only else _UNICODE
    for direction in answer["directions"]:
        when = f" at {answer['at']}" if answer["at"] else ""
        console.print(Text(f"{_HEADINGS[direction]}{when}", style="bold underline"))
        console.print(Text("\n").join(_Tree(answer, direction, glyphs).lines()), soft_wrap=True)
        console.print()
    summary = f"{counted(len(answer['datasets']), 'dataset')}, {counted(len(answer['jobs']), 'job')}"
    console.print(Text(summary, style="dim"))
    for note in answer["notes"]:
        console.print(Text(printable(note), style="yellow"), soft_wrap=True)
    for line in gap_section(answer["gaps"]):
        console.print(line, soft_wrap=True)
    if answer["truncated"]:
        console.print(Text("There is more: raise --max-nodes to see it.", style="yellow"))


def mermaid(answer: LineageReply) -> str:
    lines = ["flowchart LR"]
    for dataset in answer["datasets"]:
        lines.append(f'  n{dataset["id"]}[("{_entities(dataset["name"])}<br/>{_entities(dataset["namespace"])}")]')
    for job in answer["jobs"]:
        label = "<br/>".join(map(_entities, _job_lines(job)))
        lines.append(f'  n{job["id"]}(["{label}"])')
    for edge in answer["edges"]:
        arrow = "-->" if edge["evidence"] == "observed" else f"-. {edge['evidence']} .->"
        lines.append(f"  n{edge['source']} {arrow} n{edge['target']}")
    return "\n".join([*lines, f"  style n{answer['root']} stroke-width:3px"])


def dot(answer: LineageReply) -> str:
    lines = ["digraph lineage {", "  rankdir=LR", '  node [fontname="Helvetica"]', '  edge [fontname="Helvetica"]']
    for dataset in answer["datasets"]:
        lines.append(f"  n{dataset['id']} [shape=cylinder label={_dot_label([dataset['name'], dataset['namespace']])}]")
    for job in answer["jobs"]:
        lines.append(f"  n{job['id']} [shape=box style=rounded label={_dot_label(_job_lines(job))}]")
    for edge in answer["edges"]:
        style = "" if edge["evidence"] == "observed" else f" [style=dashed label={edge['evidence']}]"
        lines.append(f"  n{edge['source']} -> n{edge['target']}{style}")
    return "\n".join([*lines, f"  n{answer['root']} [penwidth=3]", "}"])


class _Tree:
    """One direction of the graph. A node that was opened further up is only named again."""

    def __init__(self, answer: LineageReply, direction: str, glyphs: dict[str, str]) -> None:
        self.root = answer["root"]
        self.direction = direction
        self.glyphs = glyphs
        self.datasets = {dataset["id"]: dataset for dataset in answer["datasets"]}
        self.jobs = {job["id"]: job for job in answer["jobs"]}

        self.evidence: dict[tuple[str | None, str], str] = {}
        """By the node that is nearer to the root, and the farther one."""
        for edge in answer["edges"]:
            if direction == "up":
                self.evidence[edge["target"], edge["source"]] = edge["evidence"]
            else:
                self.evidence[edge["source"], edge["target"]] = edge["evidence"]

        self.beyond: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        """For each dataset, the jobs next to it, and the datasets on the far side of each."""
        self.at_root: dict[str, set[str]] = defaultdict(set)
        """The far side of the job that was asked about, and of those that work for it."""
        for flow in answer["flows"]:
            near, far = flow["inputs"], flow["outputs"]
            if direction == "up":
                near, far = far, near
            for dataset in near:
                self.beyond[dataset][flow["job"]].update(far)
            if self.root in self.jobs and self.jobs[flow["job"]]["depth"] == 0:
                self.at_root[flow["job"]].update(far)

    def lines(self) -> Iterator[Text]:
        opened: set[Branch] = set()
        root = Branch(self.root, frozenset(self.at_root[self.root]))
        # A stack of its own, since a chain may be longer than Python's.
        stack: list[tuple[Branch, str | None, str, str]] = [(root, None, "", "")]
        while stack:
            branch, parent, lead, indent = stack.pop()
            children = self._children(branch)
            if parent is None:
                children += self._workers()
            line = Text.assemble((lead, "dim"), self._label(branch.node, parent))
            if children and branch in opened:
                yield line.append("  (see above)", style="dim")
                continue
            opened.add(branch)
            yield line
            if parent is None and not children:
                yield Text(f"{self.glyphs['last']}nothing is known to be {_HEADINGS[self.direction].lower()}", "dim")
            # The last child goes on the stack first, and no line continues below it.
            corner, below = self.glyphs["last"], "  "
            for child in reversed(children):
                stack.append((child, branch.node, indent + corner, indent + below))
                corner, below = self.glyphs["fork"], self.glyphs["pipe"]

    def _children(self, branch: Branch) -> list[Branch]:
        if branch.node in self.jobs:
            by_uri = sorted(branch.datasets, key=lambda key: self.datasets[key]["uri"])
            return [Branch(key) for key in by_uri]
        return self._branches(self.beyond[branch.node])

    def _workers(self) -> list[Branch]:
        return self._branches({key: far for key, far in self.at_root.items() if far and key != self.root})

    def _branches(self, jobs: dict[str, set[str]]) -> list[Branch]:
        by_name = sorted(jobs, key=lambda key: self.jobs[key]["name"])
        return [Branch(key, frozenset(jobs[key])) for key in by_name]

    def _label(self, node: str, parent: str | None) -> Text:
        notes = []
        if job := self.jobs.get(node):
            label = Text(self.glyphs[self.direction] + printable(job["name"]), style="magenta")
            state = job["state"] or ""
            if state in _STATE_STYLES:
                notes.append((state.lower(), _STATE_STYLES[state]))
            notes += [(printable(line), "yellow") for line in _job_lines(job)[1:]]
        else:
            dataset = self.datasets[node]
            label = Text(self.glyphs["dataset"] + printable(dataset["name"]), style="bold cyan")
            notes.append((printable(dataset["namespace"]), "dim"))
            if dataset["lifecycle"] == "DROP":
                notes.append(("dropped", "red"))
        evidence = self.evidence.get((parent, node), "observed")
        if evidence != "observed":
            notes.append((evidence, "italic"))
        return Text("  ").join([label, *(Text(note, style) for note, style in notes)])


def _job_lines(job: LineageJob) -> list[str]:
    coverage = _COVERAGE.get(job["coverage"] or "full")
    if coverage is None:
        return [job["name"]]
    reasons = "; ".join(map(str, job["reasons"]))
    if reasons:
        coverage += f": {reasons}"
    return [job["name"], coverage]


def _entities(text: str) -> str:
    """Mermaid has no escapes but these, and reads HTML and Markdown in labels."""
    return "".join(c if c.isalnum() or c in " ./:=,-_" else f"#{ord(c)};" for c in printable(text))


def _dot_label(lines: list[str]) -> str:
    escaped = (printable(line).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines)
    return '"' + "\\n".join(escaped) + '"'
