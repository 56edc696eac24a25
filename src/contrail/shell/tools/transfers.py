"""The programs that fetch and send files: over HTTP, to buckets and to other machines."""

import os
import re
from collections.abc import Callable
from typing import Literal

from contrail.shell.options import Arguments
from contrail.shell.splitting import EXPANDED
from contrail.shell.uses import Call, Copy, Login, Request, Unfollowed, Use, files

_CURL_BODIES = "-d --data --data-ascii --data-binary --json"
_ON_A_MACHINE = re.compile(r"(?:[^/:@]+@)?([^/:@]+):(?!//)(.*)", re.DOTALL)
_SSH_SETTINGS = re.compile(
    r"(?i)(?:BatchMode|Compression|Connect\w+|Identit\w+|LogLevel|ServerAlive\w+|StrictHostKeyChecking|User\w*)[= ].*"
)
_REMOTE_SHELL = re.compile(r"ssh(?: +(?:-[qCT]|-[Fil] *\S+|-o *(\S+)|-p *(?P<port>\d+)))* *")


def curl(call: Call) -> Use:
    arguments = call.arguments
    urls = [_with_scheme(url) for url in (*arguments.operands, *arguments.values("--url"))]
    has_ranges = any(re.search(r"\{.*,.*\}|\[\w+-\w+(?::\d+)?\]", url.partition("?")[0]) for url in urls)
    if has_ranges and not arguments.has("-g --globoff"):
        raise Unfollowed

    uploads = arguments.values("-T --upload-file")
    reads = [*uploads, *_curl_attachments(arguments)]
    has_body = arguments.has(f"{_CURL_BODIES} --data-raw --data-urlencode -F --form --form-string")
    has_body = has_body and not arguments.has("-G --get")
    method = "GET"
    if arguments.has("-I --head"):
        method = "HEAD"
    elif uploads:
        method = "PUT"
        urls = [url + os.path.basename(uploads[0]) if url.endswith("/") else url for url in urls]
    elif has_body:
        method = "POST"
    method = arguments.value("-X --request", method).upper()

    outputs = [(name, value) for name, value in arguments.options if name in ("-o", "--output", "-O", "--remote-name")]
    names = [value or _last_segment(url) for (_, value), url in zip(outputs, urls, strict=False)]
    writes = [os.path.join(arguments.value("--output-dir"), name) for name in files(names)]
    body = "&".join(arguments.values(f"{_CURL_BODIES} --data-raw --data-urlencode"))
    # Its exit status is that of the last transfer, and only `-f` makes an HTTP error count.
    fails_for_errors = arguments.has("-f --fail --fail-with-body")
    requests = []
    for position, url in enumerate(urls, 1):
        sets_status = position == len(urls) or arguments.has("--fail-early")
        is_checked = sets_status and (fails_for_errors or not url.lower().startswith("http"))
        requests.append(Request(method, url, has_body or bool(uploads), body, is_checked))
    return Use(files(reads), writes, requests=requests)


def _curl_attachments(arguments: Arguments) -> list[str]:
    found = [re.match("@(.*)", body) for body in arguments.values(_CURL_BODIES)]
    found += [re.match("[^=@]*@(.*)", body) for body in arguments.values("--data-urlencode")]
    found += [re.match('[^=]*=[@<]"?([^;"]*)', field) for field in arguments.values("-F --form")]
    return [each[1] for each in found if each]


def wget(call: Call) -> Use:
    arguments = call.arguments
    urls = [_with_scheme(url) for url in arguments.operands]
    if arguments.has("--spider"):
        return Use(requests=[Request("HEAD", url) for url in urls])
    has_body = arguments.has("--post-data --post-file --body-data --body-file")
    method = arguments.value("--method", "POST" if has_body else "GET").upper()
    folder = arguments.value("-P --directory-prefix")
    writes = [os.path.join(folder, _last_segment(url, keeps_query=True) or "index.html") for url in urls]
    if arguments.has("-O --output-document"):
        writes = files([arguments.value("-O --output-document")])
    body = arguments.value("--post-data --body-data")
    may_skip = arguments.has("-nc --no-clobber")
    return Use(writes=writes, requests=[Request(method, url, has_body, body, not may_skip) for url in urls])


def _with_scheme(url: str) -> str:
    return url if "://" in url or url.startswith(EXPANDED) else f"http://{url}"


def _last_segment(url: str, *, keeps_query: bool = False) -> str:
    path, mark, query = url.partition("#")[0].partition("?")
    name = path.split("/", 3)[3:]
    return os.path.basename("".join(name)) + (mark + query if keeps_query else "")


def bucket_copy(call: Call, *, removes_source: bool = False, of_contents: bool = False) -> Use:
    arguments = call.arguments
    if arguments.has("-n --dry-run --dryrun") and (of_contents or not arguments.has("-n")):  # `cp -n` keeps targets
        return Use()
    *sources, target = arguments.operands or [""]
    is_selective = arguments.has("-x --exclude --include")
    keeps_target = arguments.has("-n --no-clobber")
    is_tree = arguments.has("-r -R --recursive")
    if len(sources) > 1:
        target = os.path.join(target, "")
    copies = []
    for source in sources:
        # The `cp` of aws takes a folder's contents, and Google's takes the folder.
        takes_contents = of_contents or (is_tree and "s3://" in (source[:5], target[:5]))
        if is_tree and not takes_contents and "://" in source:
            source = os.path.join(source, "")
        copies.append(Copy(source, target, removes_source, takes_contents, is_selective, keeps_target))
    return Use(copies=copies)


def bucket_move(call: Call) -> Use:
    return bucket_copy(call, removes_source=True)


def bucket_sync(call: Call) -> Use:
    return bucket_copy(call, of_contents=True)


def s3_object(direction: Literal["get", "put"]) -> Callable[[Call], Use]:
    def use(call: Call) -> Use:
        arguments = call.arguments
        stored = f"s3://{arguments.value('--bucket')}/{arguments.value('--key')}"
        if direction == "get":
            return Use(copies=[Copy(stored, "".join(arguments.operands[:1]))])
        return Use(copies=[Copy(arguments.value("--body"), stored)])

    return use


def scp(call: Call) -> Use:
    arguments = call.arguments
    _check_ssh_settings(arguments.values("-o"))
    port = arguments.value("-P")
    *sources, target = [_located(word, port) for word in arguments.operands] or [""]
    if len(sources) > 1:
        target = os.path.join(target, "")
    options = [name + value for name, value in arguments.options if name in ("-F", "-i", "-o")]
    return Use(copies=[Copy(source, target) for source in sources], logins=_logins(arguments, port, options))


def rsync(call: Call) -> Use:
    arguments = call.arguments
    shell = _REMOTE_SHELL.fullmatch(arguments.value("-e --rsh", call.variables.get("RSYNC_RSH", "ssh")))
    if shell is None or any("::" in word or word.startswith("rsync://") for word in arguments.operands):
        raise Unfollowed
    _check_ssh_settings(re.findall(r"-o *(\S+)", shell[0]))
    if arguments.has("-n --dry-run --list-only"):
        return Use()
    *sources, target = [_located(word, shell["port"]) for word in arguments.operands] or [""]
    if len(sources) > 1:
        target = os.path.join(target, "")
    removes, is_selective = arguments.has("--remove-source-files"), arguments.has("--exclude --include")
    keeps = arguments.has("--ignore-existing")
    copies = [Copy(each, target, removes, each.endswith(("/", "/.")), is_selective, keeps) for each in sources]
    given = re.findall(r" (-[Filo]) *(\S+)", shell[0])
    options = [f"-oUser={value}" if name == "-l" else name + value for name, value in given]
    return Use(copies=copies, logins=_logins(arguments, shell["port"], options))


def _logins(arguments: Arguments, port: str | None, options: list[str]) -> list[Login]:
    if port:
        options = [f"-oPort={port}", *options]
    remote = [word.partition(":")[0] for word in arguments.operands if _ON_A_MACHINE.fullmatch(word)]
    return [Login(_located(f"{each}:/", port).rstrip("/"), each, options) for each in dict.fromkeys(remote)]


def _check_ssh_settings(settings: list[str]) -> None:
    """Others may lead to another host, or run a command."""
    if not all(map(_SSH_SETTINGS.fullmatch, settings)):
        raise Unfollowed


def _located(word: str, port: str | None) -> str:
    """`user@host:path` as a URL."""
    remote = _ON_A_MACHINE.fullmatch(word)
    if remote is None:
        return re.sub("^scp://", "sftp://", word)
    address = remote[1] if port in (None, "", "22") else f"{remote[1]}:{port}"
    path = remote[2] if remote[2].startswith(("/", "~")) else f"~/{remote[2]}"
    return f"sftp://{address}/{path.lstrip('/')}"
