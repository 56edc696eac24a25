"""Cut a file into its events: one JSON object, an array or JSON Lines, gzipped or not, in bounded memory."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from typing import NamedTuple, TextIO

from contrail.model.events import MAX_EVENT_BYTES, MAX_NESTING

_GZIP_MAGIC = b"\x1f\x8b"
_LOOKAHEAD = 2 * MAX_EVENT_BYTES
_BETWEEN_EVENTS = re.compile(r"[\s,\ufeff]*")
_ARRAY_OF_EVENTS = re.compile(r'\[\s*(?:[]{"]|\d+\s*[],]|null|$)')
_decode = json.JSONDecoder(parse_int=str).raw_decode


class Found(NamedTuple):
    line: int
    event: bytes | None
    problem: str | None = None
    """Why there is no event here."""


def read_events(file: io.BufferedReader) -> Iterator[Found]:
    """After text that is not JSON, reading goes on at the next line that begins an event."""
    cursor = None
    try:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP_MAGIC) else file
        encoding = json.detect_encoding(stream.peek(4)[:4])
        text = io.TextIOWrapper(stream, encoding=encoding, errors="surrogateescape")
        cursor = _Cursor(text)
        try:
            yield from cursor.events()
        finally:
            text.detach()  # the file stays the caller's to close
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        yield Found(cursor.line if cursor else 1, None, f"the rest of the file cannot be read: {error}")


class _Cursor:
    def __init__(self, source: TextIO) -> None:
        self.source = source
        self.has_more = True
        self.failure: Exception | None = None
        self.text = ""
        self.position = 0
        self.line = 1

    def events(self) -> Iterator[Found]:
        in_array = False
        while first := self._next_character():
            if first == "]" if in_array else _ARRAY_OF_EVENTS.match(self.text, self.position):
                in_array = not in_array
                self._move(self.position + 1)
            else:
                yield self._event(in_array)
        if self.failure:
            raise self.failure
        if in_array:
            yield Found(self.line, None, "the file ends before its array does")

    def _event(self, in_array: bool) -> Found:
        text, start, line = self.text, self.position, self.line
        if not in_array and text[start] != "{":
            self._skip_to_next_event()
            return Found(line, None, "not valid JSON: an event begins with `{`")
        is_line_start = not in_array and (start == 0 or text[start - 1] == "\n")
        end = text.find("\n", start) if is_line_start else -1
        # In JSON Lines the line is the event, and the store has to parse it anyway.
        if not (end > 0 and text[start] + text[end - 1] == "{}" and text.find("}{", start, end) < 0):
            try:
                end = _decode(text, start)[1]
            except (json.JSONDecodeError, RecursionError) as error:
                problem = self._problem(error)
                self._skip_to_next_event()
                return Found(line, None, problem)
        self._move(end)
        return Found(line, text[start:end].encode(errors="surrogateescape"))

    def _problem(self, error: json.JSONDecodeError | RecursionError) -> str:
        if isinstance(error, RecursionError):
            return f"the event is nested more than {MAX_NESTING} levels deep"
        if self.has_more and self.text.find("\n", error.pos) < 0:
            return f"the event is larger than {MAX_EVENT_BYTES >> 20} MB"
        lines_on = self.text.count("\n", self.position, error.pos)
        where = f" on line {self.line + lines_on}" if lines_on and not self._is_next_event(error.pos) else ""
        return f"not valid JSON{where}: {error.msg.removesuffix(' at').lower()}"

    def _is_next_event(self, position: int) -> bool:
        """An error there only shows that the event before it was cut short."""
        return self.text.startswith("\n{", position - 1) or not self.text[position : position + 1]

    def _skip_to_next_event(self) -> None:
        before = self.text[self.text.rfind("\n", 0, self.position) + 1 : self.position]
        indent = before if before.isspace() else ""
        following = re.compile(rf"\n(?:{indent}\{{|\[|\])")
        while not (found := following.search(self.text, self.position)) and self.has_more:
            self._move(len(self.text) - len(indent) - 2)
            self._fill()
        self._move(found.start() if found else len(self.text))

    def _next_character(self) -> str:
        while True:
            self._fill()
            blank = _BETWEEN_EVENTS.match(self.text, self.position)
            assert blank
            self._move(blank.end())
            if self.position < len(self.text) or not self.has_more:
                self._fill()
                return self.text[self.position : self.position + 1]

    def _move(self, position: int) -> None:
        self.line += self.text.count("\n", self.position, position)
        self.position = position

    def _fill(self) -> None:
        if not self.has_more or len(self.text) - self.position >= _LOOKAHEAD:
            return
        kept = min(self.position, 200)  # enough to see how the next event is indented
        parts, size = [self.text[self.position - kept :]], 0
        try:
            # Small reads, so that little is lost where a compressed file is cut short.
            while size < _LOOKAHEAD and (part := self.source.readline(1 << 16)):
                parts.append(part)
                size += len(part)
        except (OSError, EOFError, zlib.error, UnicodeError) as error:
            self.failure = error
        self.has_more = size >= _LOOKAHEAD
        self.text, self.position = "".join(parts), kept
