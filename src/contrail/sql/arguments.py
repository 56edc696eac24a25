"""The constant values among a call's arguments or a table's options."""

from contrail.sql.constants import constant_text
from contrail.sql.reading import Reading
from contrail.sql.references import Key
from contrail.sql.text.cursor import OPENERS, Cursor, split, token_at
from contrail.sql.text.lexer import Kind, Tokens, as_text, unquote


class WrittenArguments:
    """`references.Arguments` describes the methods."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._values: dict[Key, Tokens] = {}
        self.after = ""

    def add_call(self, cursor: Cursor) -> None:
        """Take `(a, b, name => c)`."""
        for position, item in enumerate(split(cursor.group())):
            if token_at(item, 1).key in ("=>", ":=", "="):
                self._values[unquote(item[0], cursor.dialect).lower()] = item[2:]
            else:
                self._values[position] = item
        if cursor.take("."):
            self.after = as_text(cursor.name_tokens())

    def add_options(self, cursor: Cursor) -> None:
        """Take `url 'a', 'db.table' = 'b' PORT 9000`, with or without its commas and equals signs."""
        while cursor:
            if cursor.peek().kind not in (Kind.WORD, Kind.QUOTED, Kind.STRING):
                cursor.skip()
                continue
            key = ".".join(part for part, _ in cursor.name())
            cursor.take_any("=", "=>")
            start = cursor.position
            cursor.skip()
            while cursor.key in OPENERS or cursor.take(".") or cursor.take("||"):
                cursor.skip()
            self._values[key.lower()] = cursor.since(start)

    def has(self, *keys: Key) -> bool:
        return any(key in self._values for key in keys)

    def tokens(self, *keys: Key) -> Tokens:
        return next((self._values[key] for key in keys if key in self._values), [])

    def text(self, *keys: Key) -> str | None:
        tokens = self.tokens(*keys)
        if len(tokens) == 3 and tokens[1].key == "::":
            tokens = tokens[:1]
        return constant_text(tokens, self._reading) if tokens else ""

    def name(self, *keys: Key) -> str | None:
        tokens = self.tokens(*keys)
        if [token.key for token in tokens] == ["CURRENTDATABASE", "(", ")"]:
            return ""
        if all(token.kind in (Kind.WORD, Kind.QUOTED, Kind.NUMBER) or token.key == "." for token in tokens):
            return "".join(unquote(token, self._reading.dialect) for token in tokens)
        return self.text(*keys)

    def sql(self, *keys: Key) -> str:
        return as_text(self.tokens(*keys))

    def is_string(self, key: Key) -> bool:
        return token_at(self.tokens(key), 0).kind is Kind.STRING

    def texts(self, key: Key) -> list[str | None]:
        listed = Cursor(self.tokens(key), self._reading.dialect).group()
        if not listed:
            return [self.text(key)]
        return [constant_text(item, self._reading) for item in split(listed)]
