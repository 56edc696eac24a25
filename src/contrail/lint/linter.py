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
_TEST_FOLDERS: Final = ("tests/", "test/")
"""A test makes up names for its tables, and leaves no lineage."""


class LintResult(NamedTuple):
    findings: list[Finding]
    files: int

    def fails(self, fail_on: FailOn) -> bool:
        if fail_on == "never":
            return False
        failing = SEVERITIES[: SEVERITIES.index(fail_on) + 1]
        return any(finding.severity in failing for finding in self.findings)


def lint(paths: Iterable[Path], settings: Settings, root: Path) -> LintResult:
    """`root` is the folder that the patterns in the settings start from."""
    _check_rule_names(settings)
    files = find_files(paths, Patterns(settings.exclude, root))
    linter = _Linter(settings, root)
    findings: dict[tuple[str, int, str, str], Finding] = {}
    # DAGs come first, since they give the SQL files that they name a dialect and parameters.
    for path in sorted(files, key=is_sql_file):
        for finding in linter.findings(path):
            key = (finding.file, finding.line, finding.rule, finding.remedy)
            findings.setdefault(key, finding)  # once for a loop
    return LintResult(sorted(findings.values()), len(files))


def _check_rule_names(settings: Settings) -> None:
    named = {*settings.ignore, *settings.severity}.union(*settings.per_file_ignores.values())
    unknown = sorted(named.difference(RULES))
    if unknown:
        raise ContrailError(f"There is no rule {unknown[0]!r}. The rules are {', '.join(RULES)}.")


class _Linter:
    def __init__(self, settings: Settings, root: Path) -> None:
        self._settings, self._project = settings, Project()
        self._excluded = Patterns(settings.exclude, root)
        self._ignored = [(Patterns([pattern], root), rules) for pattern, rules in settings.per_file_ignores.items()]
        self._ignored.append((Patterns(_TEST_FOLDERS, root), ["dynamic-sql"]))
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
            sources = list(self._dags_that_render(path)) or [self._read(path)]
            remarks = [remark for source in sources for remark in self._check(source)]
        except UnreadableFileError as error:
            yield PARSE_ERROR, _unreadable(path, error)
            return
        except RecursionError:
            yield PARSE_ERROR, _unreadable(path, UnreadableFileError("it is nested too deeply"))
            return
        if is_sql_file(path):
            yield from ((name, remark) for name, remark in remarks if remark.place.path == path)
        else:
            self._templates_read.update(*(source.templates() for source in sources))
            yield from remarks

    def _check(self, source: Source) -> Iterator[tuple[str, Remark]]:
        for name, rule in RULES.items():
            for remark in rule.check(source, self._settings):
                yield name, remark

    def _read(self, path: Path) -> Source:
        source = read_source(path, self._project, self._settings)
        if source is None:
            raise UnreadableFileError("it is not a file, or is a link to nothing")
        return source

    def _dags_that_render(self, path: Path) -> Iterator[Source]:
        """A template that is linted alone, as by a commit hook, still gets its parameters from a DAG nearby."""
        if not is_sql_file(path) or "{{" not in (self._project.text(path) or ""):
            return
        nearby = [each for folder in path.parents[:_LEVELS_UP] for each in self._python_in(folder)]
        for dag, text in nearby:
            if path.name not in text:
                continue
            try:
                source = read_source(dag, self._project, self._settings)
            except UnreadableFileError:
                continue
            if source and path in source.templates():
                yield source

    def _find_python_in(self, folder: Path) -> list[tuple[Path, str]]:
        texts = ((path, self._project.text_if_readable(path) or "") for path in sorted(folder.glob("*.py")))
        return [(path, text) for path, text in texts if "ql" in text.lower()]

    def _find_rules_off(self, path: Path) -> set[str]:
        if self._excluded.match(path):
            return {"*"}
        off = set(self._settings.ignore)
        for patterns, rules in self._ignored:
            if patterns.match(path):
                off.update(rules)
        return off | silenced_rules(self._project.text_if_readable(path) or "", whole_file=True)


def _unreadable(path: Path, error: UnreadableFileError) -> Remark:
    loss = f"Nothing in this file is checked: {error}."
    return Remark(Place(path, error.line), loss, "Mend it, or list it under exclude.")


def _shown(path: Path) -> str:
    here = Path.cwd()
    return (path.relative_to(here) if path.is_relative_to(here) else path).as_posix()
