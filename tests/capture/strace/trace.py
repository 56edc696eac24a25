"""Read from strace's log which files and ports each program used. This knows nothing of Contrail."""

import contextlib
import os
import re
from collections import defaultdict
from dataclasses import dataclass, field

CALLS = "open,openat,openat2,creat,truncate,rename,renameat,renameat2,link,linkat,connect,sendto"
# With `--status`, each call is written in one piece once it has ended.
OPTIONS = ["--follow-forks", "--seccomp-bpf", "--decode-fds=path", "--string-limit=0", "--status=successful,failed"]

_MARK = "/strace-mark/"
_CALL = re.compile(r"\d+ +(\w+)\((.*)\) += (-?\d+)(?:<(.*)>)?(.*)")
_PATH = re.compile(r'(?:<([^>]*)>, )?"([^"]*)"')
_PORT = re.compile(r"sin6?_port=htons\((\d+)\)")


@dataclass
class Used:
    read: set = field(default_factory=set)
    written: set = field(default_factory=set)
    ports: set = field(default_factory=set)


def mark(name):
    """From here on the log is about the program of this name."""
    with contextlib.suppress(OSError):
        open(_MARK + name)  # noqa: SIM115


def read_log(log, folders):
    """What each program used. It worked in the folder of its name in `folders`."""
    used = defaultdict(Used)
    name = ""
    for line in log.read_text().replace(" <unfinished ...>\n)", ")").splitlines():
        if _MARK in line:
            name = line.partition(_MARK)[2].partition('"')[0]
        elif name and (call := _CALL.fullmatch(line)):
            _add(used[name], folders / name, *call.groups())
    return used


def _add(used, folder, call, arguments, result, opened, error):
    if call in ("connect", "sendto"):
        if result != "-1" or "EINPROGRESS" in error:
            used.ports.update(map(int, _PORT.findall(arguments)))
    elif result == "-1" or "O_DIRECTORY" in arguments:
        return
    elif opened:
        if call == "creat" or "O_WRONLY" in arguments or "O_RDWR" in arguments:
            used.written.add(opened)
        if call != "creat" and not re.search("O_WRONLY|O_TRUNC|O_APPEND", arguments):
            used.read.add(opened)
    elif call.startswith(("rename", "link", "truncate")):
        *sources, target = (os.path.join(folder, base, path) for base, path in _PATH.findall(arguments))
        used.read.update(map(os.path.normpath, sources))
        used.written.add(os.path.normpath(target))
