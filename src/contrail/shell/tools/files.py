"""Text filters, compressors, archivers and the programs that copy local files."""

import os
import re
from collections.abc import Callable

from contrail.shell.splitting import ASSIGNMENT, EXPANDED
from contrail.shell.uses import Call, Copy, NotKnown, Unfollowed, Unpacking, Use, files

_AWK_TEXT = re.compile(r""""(?:[^"\\\n]|\\.)*"|(?:^|(?<=[~(,!&|{};\n]))\s*/(?:[^/\\\n]|\\.)+/|\#[^\n]*""")
"""A string, a regular expression or a comment."""
_AWK_ESCAPE = re.compile(r"\b(?:system|ARGV|ARGC|SYMTAB)\b|@|(?<!\|)\|(?!\|)|\bgetline\b[^;}\n]*<")
_AWK_PRINT = re.compile(r"\bprintf?\b((?:,\s*|\\\n|[^;}\n])*)")
_SED_ADDRESS = r"(?:\d+(?:~\d+)?|\$|[+~]\d+|/(?:[^/\\\n]|\\.)*/[IM]*)"
_SED_COMMAND = re.compile(
    rf"""[\s;]*(?:{_SED_ADDRESS}(?:\s*,\s*{_SED_ADDRESS})?)?[\s!]*
    (?: [sy]([^\\\n\w])(?:(?!\1)[^\\\n]|\\.)*\1(?:(?!\1)[^\\\n]|\\.)*\1[gipIMm\d]*(?=[\s;}}]|\Z)
      | [aic](?:\\.|[^\\\n])* | \#[^\n]* | [:btT][ \w]* | [qQl]\s*\d* | [{{}}=dDgGhHnNpPxz] | \Z )""",
    re.VERBOSE | re.DOTALL,
)


def reads(call: Call) -> Use:
    return Use(reads=files(call.arguments.operands))


def writes(call: Call) -> Use:
    return Use(writes=files(call.arguments.operands))


def streams(call: Call) -> Use:
    """Its operands are no files."""
    return Use()


def compares(call: Call) -> Use:
    return reads(call)._replace(good_statuses=[1])


def reads_then_writes(call: Call) -> Use:
    operands = call.arguments.operands
    return Use(reads=files(operands[:1]), writes=files(operands[1:]))


def rewrites(call: Call) -> Use:
    named = files(call.arguments.operands)
    return Use(reads=named, writes=named)


def grep(call: Call) -> Use:
    has_pattern = call.arguments.has("-e -f --regexp --file")
    named = files(call.arguments.operands[0 if has_pattern else 1 :])
    if not named and call.arguments.has("-r -R --recursive"):
        named = ["."]
    return Use(reads=named, good_statuses=[1])


def awk(call: Call) -> Use:
    program, operands = _program(call, "-e --source", "-f --file")
    code = _AWK_TEXT.sub('""', re.sub(r'>>?\s*"/dev/std(?:err|out)"', "", program))
    if _AWK_ESCAPE.search(code):
        raise Unfollowed
    for printed in _AWK_PRINT.findall(code):
        if ">" in _without_parentheses(printed):
            raise Unfollowed
    return Use(reads=[word for word in files(operands) if not ASSIGNMENT.match(word)])


def sed(call: Call) -> Use:
    program, operands = _program(call, "-e --expression", "-f --file")
    position = 0
    while position < len(program):
        command = _SED_COMMAND.match(program, position)
        if command is None:  # such as `w`, `r` and `e`
            raise Unfollowed
        position = command.end()
    named = files(operands)
    if not call.arguments.has("-i --in-place"):
        return Use(reads=named)
    suffix = call.arguments.value("-i --in-place")
    return Use(reads=named, writes=[*named, *(name + suffix for name in named if suffix)])


def jq(call: Call) -> Use:
    """An option such as `--arg` has taken its first value. `pairs` has joined the second to it."""
    program, operands = _program(call, "", "-f --from-file")
    if re.search(r'\b(?:import|include)\s*"', program):
        raise Unfollowed
    given = [pair.partition("=")[2] for pair in call.arguments.values("--slurpfile --rawfile")]
    return Use(reads=files([*operands, *given]), good_statuses=[1])


def jq_pairs(words: list[str]) -> list[str]:
    """Make one word of the name and the value after `--arg` and its like."""
    joined = []
    remaining = iter(words)
    for word in remaining:
        joined.append(word)
        if word in ("--arg", "--argjson", "--slurpfile", "--rawfile"):
            joined.append(f"{next(remaining, '')}={next(remaining, '')}")
    return joined


def _program(call: Call, text_options: str, file_options: str) -> tuple[str, list[str]]:
    """A filter's program, and the operands that are left."""
    arguments = call.arguments
    texts = [*arguments.values(text_options), *map(call.code_in, arguments.values(file_options))]
    operands = arguments.operands
    if not texts:
        texts, operands = operands[:1], operands[1:]
    if any(text.startswith(EXPANDED) for text in texts):
        raise NotKnown
    return "\n".join(texts), operands


def _without_parentheses(code: str) -> str:
    count = 1
    while count:
        code, count = re.subn(r"\([^()]*\)", "", code)
    return code


def dd(call: Call) -> Use:
    given = dict(word.partition("=")[::2] for word in call.arguments.operands)
    return Use(reads=files([given.get("if", "")]), writes=files([given.get("of", "")]))


def split(call: Call) -> Use:
    source, prefix = [*call.arguments.operands, "", ""][:2]
    return Use(reads=files([source]), writes=[f"{prefix or 'x'}{EXPANDED}"])


def copies(call: Call, *, removes_source: bool = False) -> Use:
    arguments = call.arguments
    folders = [f"{folder}/" for folder in arguments.values("-t --target-directory")]
    *sources, target = [*arguments.operands, *folders] or [""]
    if len(sources) > 1:
        target = os.path.join(target, "")
    is_exact = arguments.has("-T --no-target-directory")
    wanted = Copy("", target, removes_source, keeps_target=arguments.has("-i -n --no-clobber"))
    return Use(copies=[wanted._replace(source=each, of_contents=is_exact or each.endswith("/.")) for each in sources])


def moves(call: Call) -> Use:
    return copies(call, removes_source=True)


def compresses(suffix: str, *, expands: bool = False) -> Callable[[Call], Use]:
    def use(call: Call) -> Use:
        arguments = call.arguments
        named = files(arguments.operands)
        if arguments.has("-c -l -o -t --list --stdout --test --to-stdout"):
            return Use(reads=named)
        ending = arguments.value("-S --suffix", suffix)
        if not expands and not arguments.has("-d --decompress --uncompress"):
            return Use(reads=named, writes=[name + ending for name in named])
        packed = [
            name if re.search(rf"(?:{re.escape(ending)}|\.t\w\w2?|{EXPANDED})$", name) else name + ending
            for name in named
        ]
        return Use(reads=packed, writes=[_expanded_name(name, ending) for name in packed])

    return use


def _expanded_name(name: str, suffix: str) -> str:
    if name.endswith((suffix, EXPANDED)):
        return name.removesuffix(suffix)
    return os.path.splitext(name)[0] + ".tar"  # from such as `.tgz`


def tar(call: Call) -> Use:
    arguments = call.arguments
    archive = arguments.value("-f --file", call.variables.get("TAPE", "-"))
    folders = arguments.values("-C --directory")
    if len(folders) > 1 or re.match(r"[^/]*:", archive):  # an archive on another machine
        raise Unfollowed
    folder = folders[0] if folders else "."
    if arguments.has("-c -r -u --append --create --update"):
        members = [os.path.join(folder, name) for name in arguments.operands]
        if not arguments.has("--exclude"):
            return Use(reads=members, writes=files([archive]), good_statuses=[1])
        return Use(copies=[Copy(name, "-", is_selective=True) for name in members], writes=files([archive]))
    if arguments.has("-t -O --list --to-stdout"):
        return Use(reads=files([archive]))
    return Use(unpacks=[Unpacking(archive, folder, not arguments.has("--strip-components"))])


def tar_dashes(words: list[str]) -> list[str]:
    """In `tar czf a.tgz b` the first word has the options, and their values follow it in order."""
    if not words or words[0].startswith("-"):
        return words
    remaining = iter(words[1:])
    options = []
    for letter in words[0]:
        options += [f"-{letter}", next(remaining, "")] if letter in "fC" else [f"-{letter}"]
    return [*options, *remaining]


def zip_(call: Call) -> Use:
    archive, *members = call.arguments.operands or [""]
    if files([archive]) and "." not in os.path.basename(archive):
        archive += ".zip"
    return Use(reads=files(members), writes=files([archive]))


def unzip(call: Call) -> Use:
    arguments = call.arguments
    if not arguments.operands:
        return Use()
    archive = arguments.operands[0]
    if "." not in os.path.basename(archive):
        archive += ".zip"
    if arguments.has("-c -l -p -t"):
        return Use(reads=[archive])
    return Use(unpacks=[Unpacking(archive, arguments.value("-d", "."), not arguments.has("-j"))], good_statuses=[1])
