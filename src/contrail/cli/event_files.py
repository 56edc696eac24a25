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
_READ_ERRORS = (OSError, EOFError, zlib.error, UnicodeError)
_BETWEEN_EVENTS = re.compile(r"[\s,\ufeff]*")
# Not every bracket opens an array: a line of a log may begin with `[INFO]` or a date.
_ARRAY_OF_EVENTS = re.compile(r'\[\s*(?:[]{"]|\d+\s*[],]|null|$)')
_NEXT_EVENT = re.compile(r"\n[{\[]")
_decode = json.JSONDecoder(parse_int=str).raw_decode


class Found(NamedTuple):
    line: int
    event: bytes | None
    problem: str | None = None
    """Why there is no event here."""


def read_events(file: io.BufferedReader) -> Iterator[Found]:
    """A broken line of JSON Lines costs only itself. Broken JSON inside an array ends the file."""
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
    except _READ_ERRORS as error:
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
            opens = not in_array and _ARRAY_OF_EVENTS.match(self.text, self.position)
            closes = in_array and first == "]"
            if opens or closes:
                in_array = not in_array
                self._move(self.position + 1)
                continue
            found = self._event(in_array)
            if found.problem and in_array:
                yield found._replace(problem=f"{found.problem}. The rest of the file was not read")
                return
            if found.problem:
                self._skip_to_next_event()
            yield found
        if self.failure:
            raise self.failure
        if in_array:
            yield Found(self.line, None, "the file ends before its array does")

    def _event(self, in_array: bool) -> Found:
        line, start = self.line, self.position
        if not in_array and self.text[start] != "{":
            return Found(line, None, "not valid JSON: an event begins with `{`")
        try:
            end = None
            if not in_array:
                end = self._end_of_whole_line()
            if not end:
                _, end = _decode(self.text, start)
        except RecursionError:
            return Found(line, None, f"the event is nested more than {MAX_NESTING} levels deep")
        except json.JSONDecodeError as error:
            if self.has_more and self.text.find("\n", error.pos) < 0:
                return Found(line, None, f"the event is larger than {MAX_EVENT_BYTES >> 20} MB")
            return Found(line, None, f"not valid JSON: {error.msg.removesuffix(' at').lower()}")
        self._move(end)
        return Found(line, self.text[start:end].encode(errors="surrogateescape"))

    def _end_of_whole_line(self) -> int | None:
        """In JSON Lines the line is the event, and the store has to parse it anyway."""
        text, start = self.text, self.position
        if start > 0 and text[start - 1] != "\n":
            return None
        end = text.find("\n", start)
        is_one_object = end > 0 and text[end - 1] == "}" and text.find("}{", start, end) < 0
        return end if is_one_object else None

    def _skip_to_next_event(self) -> None:
        """Go to the next line that begins with a brace or a bracket."""
        found = _NEXT_EVENT.search(self.text, self.position)
        while not found and self.has_more:
            self._move(len(self.text) - 1)  # the last character may be the line break
            self._fill()
            found = _NEXT_EVENT.search(self.text, self.position)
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
        kept = min(self.position, 1)  # which tells whether a line begins here
        parts = [self.text[self.position - kept :]]
        size = 0
        try:
            # Small reads, so that little is lost where a compressed file is cut short.
            while size < _LOOKAHEAD:
                part = self.source.readline(1 << 16)
                if not part:
                    break
                parts.append(part)
                size += len(part)
        except _READ_ERRORS as error:
            self.failure = error
        self.has_more = size >= _LOOKAHEAD
        self.text = "".join(parts)
        self.position = kept
