"""Write commands.md from the commands' own help. `make docs` runs this.

Typer's own generator repeats the shared options under every command, and escapes apostrophes as HTML.
"""

import re
from pathlib import Path

import typer

from contrail.cli import build_app

PAGE = Path(__file__).with_name("commands.md")

INTRODUCTION = """\
<!-- `make docs` writes this page from the commands' help. Edit that, or docs/write_commands.py. -->
# Commands

```console
$ contrail lineage daily_revenue --up --at 2026-05-12 --json
$ contrail lineage --help
```

A dataset's name is its URI or [any ending that fits only one dataset](naming.md). A TIME is written as `2026-05-12` or
`2026-05-12T07:30+02:00`, and is in UTC unless it has an offset. Before a command reads the embedded store, it loads the
events that wait in that Airflow's [spool](delivery.md).

These options mean the same wherever a command's usage line shows them:
"""


def page() -> str:
    root = typer.main.get_command(build_app())
    hide = root.commands["hide"]  # It has all the shared options, and no others.
    shared = [_describe(option, hide) for option in hide.params if option.param_type_name == "option"]
    sections = [_section(name, command, shared) for name, command in _commands(root, "contrail")]
    return "\n".join([INTRODUCTION, _as_list(shared), *sections])


def _commands(group, prefix):
    for name, command in group.commands.items():
        yield f"{prefix} {name}", command
        if hasattr(command, "commands"):
            yield from _commands(command, f"{prefix} {name}")


def _section(name, command, shared):
    heading = f"## {name.removeprefix('contrail ')}\n"
    if hasattr(command, "commands"):
        return f"{heading}\n{command.help}\n"
    usage, own = [name], []
    for parameter in command.params:
        if parameter.hidden:
            continue
        spelling, meaning = _describe(parameter, command)
        if parameter.param_type_name == "argument" or (spelling, meaning) in shared:
            usage.append(spelling if parameter.required else f"[{spelling}]")
        elif parameter.required:
            usage.append(spelling)
        if meaning and (spelling, meaning) not in shared:
            own.append((spelling, meaning))
    parts = [heading, f"    {' '.join(usage)}\n", f"{command.help}\n"]
    if own:
        parts.append(_as_list(own))
    return "\n".join(parts)


def _describe(parameter, command):
    """How an argument or option is typed, and what it means."""
    if parameter.param_type_name == "argument":
        spelling = parameter.metavar or parameter.name.upper() + ("..." if parameter.nargs == -1 else "")
        return spelling, parameter.help
    spelling, meaning = parameter.get_help_record(typer.Context(command))
    spelling = re.sub(r"<(int|float) range>", r"<\1>", spelling)
    return spelling, meaning.replace("  [", " [").replace("\\[", "[")


def _as_list(parameters):
    return "".join(f"- `{spelling}`: {meaning}\n" for spelling, meaning in parameters)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
