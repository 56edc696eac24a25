"""Follow docs/tutorial.md from after the install: save its files, run its commands and compare the output."""

import doctest
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from contrail.demo.home import environment_of

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"
BLOCK = re.compile(r"(?:as `(?P<file>\S+)`:\n\n```\w+|```console)\n(?P<text>.*?)```", re.DOTALL)
COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
TIME = re.compile(r"\d{4}-\d\d-\d\d(?: \d\d:\d\d:\d\d)?")
SEPARATOR = "--- end of a command ---\n"


def test_the_commands_print_what_the_tutorial_shows(tmp_path):
    page = TUTORIAL.read_text(encoding="utf-8").replace("/tmp/tutorial", str(tmp_path))
    script, shown = ["set -e", "exec 2>&1"], []
    for block in BLOCK.finditer(page):
        if block["file"]:
            script.append(f"printf %s {shlex.quote(block['text'])} > {block['file']}")
            continue
        for command, output in COMMAND.findall(block["text"]):
            script += [command, f"printf %s {shlex.quote(SEPARATOR)}"]
            shown.append((command, output))
    assert len(shown) == page.count("\n$ ")

    environment = environment_of(tmp_path) | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    shell = subprocess.run(["bash", "-c", "\n".join(script)], env=environment, cwd=tmp_path, capture_output=True)
    *printed, rest = shell.stdout.decode().split(SEPARATOR)
    assert shell.returncode == 0, f"{shown[len(printed)][0]} failed. See {tmp_path}/airflow.log.\n{rest}"
    for (command, expected), actual in zip(shown, printed, strict=True):
        expected, actual = TIME.sub("TIME", expected), TIME.sub("TIME", actual)
        assert doctest.OutputChecker().check_output(expected, actual, doctest.ELLIPSIS), f"$ {command}\n{actual}"
