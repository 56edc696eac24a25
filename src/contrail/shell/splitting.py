"""Split a shell script into its simple commands, far enough to tell which programs it runs."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

MAX_SCRIPT_CHARACTERS = 200_000
MAX_NESTING = 20

EXPANDED = "\ufdd3"
"""Marks where the shell will put something else into a word, as for a variable or `*`. No real text holds it."""
QUOTED_END, BARE_END = "\ufdd5", "\ufdd6"
"""One follows the name of a variable that stands for its plain value, inside double quotes or outside."""
UNKNOWN_PART = re.compile(rf"{EXPANDED}(?:\$\w+[{QUOTED_END}{BARE_END}{EXPANDED}])?")
PIPE = "/dev/fd/63"
"""Stands for what `<(...)` and `>(...)` become."""
ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=")

_OPENS_A_BLOCK = frozenset({"if", "while", "until", "for", "case", "{"})
_CLOSES_A_BLOCK = frozenset({"fi", "done", "esac", "}"})
_PRECEDES_A_COMMAND = frozenset({"if", "then", "else", "elif", "do", "while", "until", "!", "{"})

_BLANKS = re.compile(r"(?:[ \t]|\\\n)*(?:#[^\n]*)?")
_SEPARATOR = re.compile(r";;&?|;&|&&|\|\||\|&|[;&|()\n]")
_REDIRECTION = re.compile(r"\d?(?:<<<|<<-?|<[>&]|>[>&|]|[<>](?!\())|&>>?")
_FUNCTION_PARENTHESES = re.compile(r"\([ \t]*\)")
_PLAIN_TEXT = re.compile(r"""[^ \t\n;&|()<>'"\\$`]+""")
_SIMPLE_WORD = re.compile(r"[\w./,:=+%@-]+(?=[ \t\n;&|]|\Z)")
_QUOTED_TEXT = re.compile(r"""[^"\\$`]+""")
_VARIABLE = re.compile(r"\$(?:\w+|[@*#?$!-])")
_SINGLE_QUOTES = re.compile(r"'([^']*)'")
_ESCAPING_QUOTES = re.compile(r"\$'(?:[^'\\]|\\.)*'", re.DOTALL)
_BACKTICKS = re.compile(r"`((?:[^`\\]|\\.)*)`", re.DOTALL)


class Command:
    def __init__(self) -> None:
        self.assignments: list[str] = []
        self.words: list[str] = []
        """The program and its arguments, without their quotes."""
        self.redirections: list[tuple[str, str]] = []
        self.substitutions: list[list[Command]] = []
        """The commands of each `$(...)`, `<(...)` and pair of backticks in it."""
        self.separator = ""
        """What follows the command, such as `&&` or `|`. The parentheses of a subshell are separators too."""
        self.blocks = 0
        """How many branches, loops and functions are around it, where it may run any number of times."""
        self.defines: str | None = None
        """The name of the function whose body comes next."""
        self.keywords: list[str] = []
        """Those before it, such as `then` and `!`."""
        self.here_text: str | None = None
        """Its here-document or here-string."""
        self.written: list[str] = []
        """Its assignments and words as the script spells them."""
        self.written_redirections: list[tuple[str, str]] = []
        self.written_here_document: str | None = None
        """Where the shell expands it."""
        self.span: tuple[int, int] | None = None
        """Its place in the script. None inside backticks, braces and here-documents."""

    @property
    def program(self) -> str:
        return self.words[0].rpartition("/")[2] if self.words else ""


def split_commands(script: str) -> list[Command] | None:
    """The commands in order, without comments and here-documents. None where the script cannot be split."""
    if len(script) > MAX_SCRIPT_CHARACTERS:
        return None
    try:
        return _Splitter(script.replace("\r\n", "\n"), is_whole=True).commands()
    except _SyntaxError:
        return None


class _SyntaxError(Exception):
    pass


class _Splitter:
    def __init__(self, text: str, nesting: int = 0, *, is_whole: bool = False) -> None:
        self._text = text
        self._is_whole = is_whole
        self._position = 0
        self._nesting = nesting
        self._open_blocks = 0
        self._here_documents: list[tuple[Command, str, str, bool]] = []
        """Those that start on the next line: the command, the operator, the end marker, and whether it was quoted."""

    def commands(self, *, in_parentheses: bool = False) -> list[Command]:
        commands: list[Command] = []
        subshells = 0
        keywords: list[str] = []
        while self._position < len(self._text):
            command = self._command()
            command.keywords[:0] = keywords
            keywords = command.keywords if _is_blank(command) else []
            if command.separator == "(":
                subshells += 1
            elif command.separator == ")":
                subshells -= 1
            if subshells < 0 and in_parentheses:
                command.separator = ""
                return [*commands, command]
            if subshells < 0:
                raise _SyntaxError
            if not _is_blank(command):
                commands.append(command)
        if in_parentheses or subshells or self._here_documents:
            raise _SyntaxError
        return commands

    def _command(self) -> Command:
        command = Command()
        while self._skip_blanks():
            start = self._position
            redirection = self._take(_REDIRECTION)
            if redirection:
                self._redirection(command, redirection)
            elif self._is_at("((") and command.words in ([], ["for"]):
                self._find_substitutions(command, self._bracketed("(", ")"))
            elif len(command.words) == 1 and self._take(_FUNCTION_PARENTHESES):
                command.defines = command.words.pop()
                command.written, command.span = [], None
                break
            elif _SEPARATOR.match(self._text, self._position):
                command.separator = self._separator()
                break
            else:
                self._add_word(command)
            if self._is_whole and (command.written or command.written_redirections):
                command.span = (command.span[0] if command.span else start, self._position)
        command.blocks = self._open_blocks
        if command.separator in (";;", ";&", ";;&"):
            self._skip_case_pattern(command)
        return command

    def _add_word(self, command: Command) -> None:
        start = self._position
        word = self._word(command)
        as_written = self._text[start : self._position]  # A keyword in quotes is an ordinary word.
        if ASSIGNMENT.fullmatch(as_written) and self._is_at("("):  # an array
            self._find_substitutions(command, self._bracketed("(", ")"))
        if command.words:
            command.words.append(word)
        elif ASSIGNMENT.match(as_written):
            command.assignments.append(word)
        else:
            self._first_word(command, word, as_written)
        if command.words or command.assignments:
            command.written.append(as_written)

    def _first_word(self, command: Command, word: str, as_written: str) -> None:
        if as_written in _OPENS_A_BLOCK:
            self._open_blocks += 1
        elif as_written in _CLOSES_A_BLOCK:
            self._open_blocks -= 1
        if as_written == "function":
            self._skip_blanks()
            command.defines = self._word(command)
            self._skip_blanks()
            self._take(_FUNCTION_PARENTHESES)
        elif as_written == "case":
            self._skip_until(command, "in")
            self._skip_case_pattern(command)
        elif as_written == "[[":  # In here `>` and `&&` compare.
            command.words.append(word)
            self._skip_until(command, "]]")
        elif as_written in _PRECEDES_A_COMMAND:
            command.keywords.append(as_written)
        else:
            command.words.append(word)

    def _separator(self) -> str:
        separator = self._take(_SEPARATOR)
        if separator == "\n":
            self._skip_here_documents()
        return separator

    def _redirection(self, command: Command, operator: str) -> None:
        self._skip_blanks()
        start = self._position
        target = self._word(command)
        as_written = self._text[start : self._position]
        command.written_redirections.append((operator, as_written))
        if operator.lstrip("0123456789") in ("<<", "<<-"):
            self._here_documents.append((command, operator, target, as_written != target))
        else:
            command.redirections.append((operator, target))
        if operator == "<<<":
            command.here_text = target

    def _skip_here_documents(self) -> None:
        for command, operator, end_marker, is_quoted in self._here_documents:
            indent = r"\t*" if operator.endswith("-") else ""
            end = re.compile(rf"^{indent}{re.escape(end_marker)}$\n?", re.MULTILINE).search(self._text, self._position)
            if end is None:
                raise _SyntaxError
            command.here_text = re.sub(f"(?m)^{indent}", "", self._text[self._position : end.start()])
            if not is_quoted:
                command.written_here_document = command.here_text
                command.here_text = self._find_substitutions(command, command.here_text)
            self._position = end.end()
        self._here_documents = []

    def _skip_case_pattern(self, command: Command) -> None:
        if self._skip_until(command, ")", "esac") == "esac":
            self._open_blocks -= 1

    def _skip_until(self, command: Command, *ends: str) -> str:
        """Pass over words and operators that run nothing themselves, and return the one that ends them."""
        while self._skip_blanks():
            token = self._take(_REDIRECTION) or self._separator() or self._word(command)
            if token in ends:
                return token
        raise _SyntaxError

    def _word(self, command: Command) -> str:
        start = self._position
        simple = self._take(_SIMPLE_WORD)
        if simple:
            return simple
        parts = [EXPANDED] if self._is_at("~") else []
        while self._position < len(self._text):
            plain = self._take(_PLAIN_TEXT)
            if plain:
                parts.append(_mark_pattern(plain))
            elif self._is_at("'"):
                parts.append(self._require(_SINGLE_QUOTES)[1])
            elif self._is_at('"'):
                parts.append(self._double_quoted(command))
            elif self._is_at("\\"):
                parts.append(self._escaped())
            elif self._is_at("$'"):
                self._require(_ESCAPING_QUOTES)
                parts.append(EXPANDED)
            elif self._is_at("$", "`", "<(", ">("):
                parts.append(self._expansion(command, BARE_END))
            else:
                break
        if self._position == start:
            raise _SyntaxError
        return "".join(parts)

    def _double_quoted(self, command: Command) -> str:
        self._position += 1
        parts = []
        while not self._is_at('"'):
            if self._position >= len(self._text):
                raise _SyntaxError
            parts.append(self._quoted_part(command))
        self._position += 1
        return "".join(parts)

    def _quoted_part(self, command: Command) -> str:
        if self._is_at("$", "`"):
            return self._expansion(command, QUOTED_END)
        if self._is_at("\\$", "\\`", '\\"', "\\\\", "\\\n"):
            return self._escaped()
        return self._take(_QUOTED_TEXT) or self._next_character()

    def _escaped(self) -> str:
        self._position += 1
        return self._next_character().strip("\n")

    def _expansion(self, command: Command, end: str) -> str:
        """A variable keeps its name after the mark, so that `PYTHONPATH=$PYTHONPATH:lib` is seen to keep the old."""
        if self._is_at("`"):
            script = re.sub(r"\\([`$\\])", r"\1", self._require(_BACKTICKS)[1])
            with self._nested():
                command.substitutions.append(_Splitter(script, self._nesting).commands())
        elif self._is_at("$(("):
            self._position += 1
            self._find_substitutions(command, self._bracketed("(", ")"))
        elif self._is_at("$(", "<(", ">("):
            is_pipe = not self._is_at("$")
            self._position += 2
            with self._nested():
                command.substitutions.append(self.commands(in_parentheses=True))
            if is_pipe:
                return PIPE
        elif self._is_at("${"):
            self._position += 1
            inside = self._bracketed("{", "}")
            self._find_substitutions(command, inside)
            name = re.split(r"\W", inside)[0]
            return f"{EXPANDED}${name}{end if name == inside else EXPANDED}"
        else:
            variable = self._take(_VARIABLE)
            return EXPANDED + variable + end if variable else self._next_character()
        return EXPANDED

    def _bracketed(self, opening: str, closing: str) -> str:
        """The text from here to the matching bracket."""
        start = self._position
        depth = 0
        for position in range(start, len(self._text)):
            depth += (self._text[position] == opening) - (self._text[position] == closing)
            if depth == 0:
                self._position = position + 1
                inside = self._text[start + 1 : position]
                if self._text.startswith("((", start) and not _is_arithmetic(inside):
                    raise _SyntaxError
                return inside
        raise _SyntaxError

    def _find_substitutions(self, command: Command, text: str) -> str:
        """In text that is expanded as if it stood in double quotes. The text comes back with its marks."""
        parts = []
        with self._nested():
            inner = _Splitter(text, self._nesting)
            while inner._position < len(text):
                parts.append(inner._quoted_part(command))
        return "".join(parts)

    @contextmanager
    def _nested(self) -> Iterator[None]:
        if self._nesting == MAX_NESTING:
            raise _SyntaxError
        self._nesting += 1
        yield
        self._nesting -= 1

    def _skip_blanks(self) -> bool:
        """Whether anything is left after them."""
        self._take(_BLANKS)
        return self._position < len(self._text)

    def _is_at(self, *starts: str) -> bool:
        return self._text.startswith(starts, self._position)

    def _next_character(self) -> str:
        self._position += 1
        return self._text[self._position - 1 : self._position]

    def _take(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self._text, self._position)
        if found is None:
            return ""
        self._position = found.end()
        return found[0]

    def _require(self, pattern: re.Pattern[str]) -> re.Match[str]:
        found = pattern.match(self._text, self._position)
        if found is None:
            raise _SyntaxError
        self._position = found.end()
        return found


def _is_blank(command: Command) -> bool:
    has_parts = command.assignments or command.words or command.written_redirections or command.substitutions
    return not has_parts and not command.defines and command.separator in ("", "\n", ";")


def _is_arithmetic(inside_outer_parentheses: str) -> bool:
    """In `((a) | (b))` the first inner parenthesis closes early, and the shell runs subshells."""
    depth = 0
    for character in inside_outer_parentheses[:-1]:
        depth += (character == "(") - (character == ")")
        if depth == 0:
            return False
    return True


def _mark_pattern(plain: str) -> str:
    """Mark a wildcard or braces, which the shell replaces with names."""
    has_choice = "[" in plain and "]" in plain
    has_braces = "{" in plain and ("," in plain or ".." in plain)
    if "*" in plain or "?" in plain or has_choice or has_braces:
        return plain + EXPANDED
    return plain
