"""Run the rules over files."""

import functools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Final, NamedTuple

from contrail.code.module import UnreadableFileError
from contrail.code.places import Place
from contrail.code.project import Project, is_sql_file
from contrail.code.source import Source, read_source
from contrail.lint.files import Patterns, find_files
from contrail.lint.findings import SEVERITIES, Finding, Remark
from contrail.lint.rules import PARSE_ERROR, RULES
from contrail.lint.settings import FailOn, Settings
from contrail.lint.silencing import silenced_rules
from contrail.support.errors import ContrailError

_LEVELS_UP: Final = 3


class LintResult(NamedTuple):
    findings: list[Finding]
    files: int

    def fails(self, fail_on: FailOn) -> bool:
        failing = () if fail_on == "never" else SEVERITIES[: SEVERITIES.index(fail_on) + 1]
        return any(finding.severity in failing for finding in self.findings)


def lint(paths: Iterable[Path], settings: Settings, root: Path) -> LintResult:
    """`root` is the folder that the patterns in the settings start from."""
    per_file = (rule for rules in settings.per_file_ignores.values() for rule in rules)
    if unknown := sorted({*settings.ignore, *settings.severity, *per_file}.difference(RULES)):
        raise ContrailError(f"There is no rule {unknown[0]!r}. The rules are {', '.join(RULES)}.")
    files = find_files(paths, Patterns(settings.exclude, root))
    linter = _Linter(settings, root)
    # DAGs come first, since they give the SQL files that they name a dialect and parameters.
    findings: dict[tuple[str, int, str, str], Finding] = {}
    for finding in (each for path in sorted(files, key=is_sql_file) for each in linter.findings(path)):
        findings.setdefault((finding.file, finding.line, finding.rule, finding.remedy), finding)  # once for a loop
    return LintResult(sorted(findings.values()), len(files))


class _Linter:
    def __init__(self, settings: Settings, root: Path) -> None:
        self._settings, self._project = settings, Project()
        self._excluded = Patterns(settings.exclude, root)
        self._ignored = [(Patterns([pattern], root), rules) for pattern, rules in settings.per_file_ignores.items()]
        self._templates_read: set[Path] = set()
        self._rules_off = functools.cache(self._find_rules_off)
        self._python_in = functools.cache(self._find_python_in)

    def findings(self, path: Path) -> Iterator[Finding]:
        for rule, (place, loss, remedy) in self._remarks(path):
            off = self._rules_off(place.path) | silenced_rules(place.around, whole_file=False)
            if off.isdisjoint([rule, "*"]):
                severity = self._settings.severity.get(rule, RULES[rule].severity)
                yield Finding(_shown(place.path), place.line, rule, severity, loss, remedy)

    def _remarks(self, path: Path) -> Iterator[tuple[str, Remark]]:
        if path in self._templates_read:
            return
        try:
            sources = list(self._dags_that_render(path)) or list(self._read(path))
            remarks = [
                (name, each)
                for source in sources
                for name, rule in RULES.items()
                for each in rule.check(source, self._settings)
            ]
        except (UnreadableFileError, RecursionError) as error:
            reason = error if isinstance(error, UnreadableFileError) else UnreadableFileError("it is nested too deeply")
            loss = f"Nothing in this file is checked: {reason}."
            yield PARSE_ERROR, Remark(Place(path, reason.line), loss, "Mend it, or list it under exclude.")
            return
        if is_sql_file(path):
            yield from ((name, remark) for name, remark in remarks if remark.place.path == path)
        else:
            self._templates_read.update(*(source.templates() for source in sources))
            yield from remarks

    def _read(self, path: Path) -> Iterator[Source]:
        if (source := read_source(path, self._project, self._settings)) is None:
            raise UnreadableFileError("it is not a file, or is a link to nothing")
        yield source

    def _dags_that_render(self, path: Path) -> Iterator[Source]:
        """A template that is linted alone, as by a commit hook, still gets its parameters from a DAG nearby."""
        if not is_sql_file(path) or "{{" not in (self._project.text(path) or ""):
            return
        for dag, text in (each for folder in path.parents[:_LEVELS_UP] for each in self._python_in(folder)):
            try:
                source = read_source(dag, self._project, self._settings) if path.name in text else None
            except UnreadableFileError:
                continue
            if source and path in source.templates():
                yield source

    def _find_python_in(self, folder: Path) -> list[tuple[Path, str]]:
        texts = ((path, self._project.text_if_readable(path) or "") for path in sorted(folder.glob("*.py")))
        return [(path, text) for path, text in texts if "ql" in text.lower()]

    def _find_rules_off(self, path: Path) -> set[str]:
        by_pattern = (rule for patterns, rules in self._ignored if patterns.match(path) for rule in rules)
        by_comment = silenced_rules(self._project.text_if_readable(path) or "", whole_file=True)
        return {*self._settings.ignore, *by_pattern, *by_comment, *(["*"] if self._excluded.match(path) else [])}


def _shown(path: Path) -> str:
    here = Path.cwd()
    return (path.relative_to(here) if path.is_relative_to(here) else path).as_posix()
