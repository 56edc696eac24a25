"""The linter's report as JSON and as SARIF 2.1.0."""

import os
from importlib.metadata import version
from pathlib import Path
from typing import Final
from urllib.parse import quote

from contrail.lint.findings import Finding
from contrail.lint.linter import LintResult
from contrail.lint.rules import RULES
from contrail.model.facets import Json

_LEVELS: Final = {"error": "error", "warning": "warning", "advice": "note"}


def as_json(result: LintResult) -> Json:
    fields = ("rule", "severity", "file", "line", "message")
    return {
        "findings": [{name: getattr(each, name) for name in fields} for each in result.findings],
        "files": result.files,
    }


def as_sarif(result: LintResult) -> Json:
    rules = [
        {
            "id": name,
            # GitHub asks for all three.
            **{key: {"text": _literal(rule.summary)} for key in ("shortDescription", "fullDescription", "help")},
            "defaultConfiguration": {"level": _LEVELS[rule.severity]},
        }
        for name, rule in RULES.items()
    ]
    driver = {"name": "contrail", "version": version("airflow-contrail"), "rules": rules}
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "results": [_result(finding) for finding in result.findings]}],
    }


def _result(finding: Finding) -> Json:
    uri = Path(finding.file).as_uri() if os.path.isabs(finding.file) else quote(os.fsencode(finding.file))
    return {
        "ruleId": finding.rule,
        "ruleIndex": list(RULES).index(finding.rule),
        "level": _LEVELS[finding.severity],
        "message": {"text": _literal(finding.message)},
        "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": finding.line}}}],
    }


def _literal(text: str) -> str:
    """In SARIF's plain text, braces mark a placeholder and `[text](target)` is a link. Other brackets need nothing."""
    return text.replace("{", "{{").replace("}", "}}").replace("](", "] (")
