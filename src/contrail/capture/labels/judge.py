"""Tell the names of columns from labels that hold data.

A label is a name if a schema, a true header, the keys that records share or the user's code gives it, or if it is made
of the words of such names. All other labels of a dataset are sent as one column, `***`.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property

from contrail.capture.labels import headers, samples
from contrail.capture.labels.sightings import Sightings, first_words
from contrail.capture.observation import Observation
from contrail.capture.reports import Heading
from contrail.model.facets import WITHHELD
from contrail.model.lineage import Column, DatasetId
from contrail.privacy.given_names import pivoted_labels
from contrail.privacy.vocabulary import COMPUTED_WORDS, ERROR_WORDS, HEADER_WORDS, TYPE_WORDS
from contrail.privacy.words import words_of

MAX_FILES_LOOKED_AT = 20
MAX_NAMES_OFFERED = 5_000
FAMILIAR_SHARE = 1 / 3

_VALUE = re.compile(r"\w@\w|\d{6}|^[-+\d\s.,:/()]*$")
_NUMBER = re.compile(r"\d+")
_SMALL_NUMBER_OR_YEAR = re.compile(r"\d\d?|(?:19|20)\d\d")
_SQL_TOKEN = re.compile(r"""'(?P<literal>[^']*)'|"(?P<quoted>(?:[^"]|"")+)"|`(?P<ticked>[^`]+)`|(?P<bare>\w+)""")
_ALIAS = re.compile(r"""(?i)\bAS\s+(?:["`]([^"`]+)["`]|(\w+))""")
_LISTS_VALUES = re.compile(r"\b(enum|set)\s*\(", re.IGNORECASE)


class Labels:
    """The judge of one finished recording. Cheap signs come first, so that most runs read none of the user's code."""

    def __init__(self, sightings: Sightings, seen: Observation) -> None:
        self._sightings = sightings
        self._seen = seen
        self._decisions = seen.decisions
        self._names: set[str] = set()
        self._likely_names: set[str] = set()
        """Those that SQL gave, which count unless they are doubted."""
        self._record_keys: set[str] = set()
        self._doubted = {label.casefold() for label in sightings.given_to_sql}
        self._plain_files: list[tuple[DatasetId, Callable[[DatasetId], bool]]] = []
        self._plain_names: set[str] = set()
        self._has_offered_names = False
        self.noted: set[str] = set()
        """The datasets whose labels this run has noted as cells."""
        self._verdicts: dict[tuple[str, bool], bool] = {}
        self._all_labels: set[str] = set(sightings.given_to_sql)
        self._all_labels |= sightings.from_sql
        self._likely_names.update(label.casefold() for label in sightings.from_sql)
        for heading in sightings.written:
            self._all_labels |= heading.names

    def add_source(self, heading: Heading, *, may_hold_cells: bool) -> None:
        """`may_hold_cells` is the word of its writer."""
        names = self._names_in(heading, may_hold_cells)
        self._names |= names
        self._doubted.update({label.casefold() for label in heading.labels} - names)

    def add_records(self, headings: Collection[Heading], cells: set[str], *, may_hold_cells: bool) -> None:
        """A key that is among the `cells` that the run read is no name, however many records share it."""
        for keys in headings:
            self._record_keys |= self._names_in(keys, may_hold_cells) - cells

    def add_table(self, columns: Sequence[Column], *, may_hold_cells: bool) -> None:
        """One that this run has not defined, so that its catalog vouches for it."""
        labels = headers.of_schema(columns).names
        folded = {label.casefold() for label in labels}
        names = self._sent_before(folded) if may_hold_cells else folded
        self._names |= names
        self._doubted |= folded - names
        self._all_labels |= labels

    def add_defined_table(self, columns: Sequence[Column], *, from_labels: bool) -> None:
        """`from_labels` tells that the database may have taken its columns from a frame or a text file."""
        labels = headers.of_schema(columns).names
        self._all_labels |= labels
        if from_labels:
            self._doubted.update(label.casefold() for label in labels)
        else:
            self._likely_names.update(label.casefold() for label in labels)

    def add_plain_file(self, file: DatasetId, may_hold_cells: Callable[[DatasetId], bool]) -> None:
        """A local file that was read, but not into a frame. It is looked at only if some label is left in doubt."""
        if len(self._plain_files) < MAX_FILES_LOOKED_AT and samples.form_of(file.name) != "schema":
            self._plain_files.append((file, may_hold_cells))

    def is_name(self, label: str | None, *, of_table: bool = False) -> bool:
        """Only once all sources have been added."""
        if label is None:
            return True
        if (label, of_table) not in self._verdicts:
            self._verdicts[label, of_table] = self._judge(label, of_table)
        return self._verdicts[label, of_table]

    def sent(self, columns: Sequence[Column], *, of_table: bool) -> tuple[Column, ...]:
        if not columns:
            return ()
        named = [column for column in columns if self.is_name(column.name, of_table=of_table)]
        kept = tuple(Column(name, self._plain_type(kind, of_table)) for name, kind in named)
        return kept if len(kept) == len(columns) else (*kept, Column(WITHHELD))

    def sent_sql(self, sql: str, tables: Collection[str]) -> str:
        """A library that makes a table from a frame spells out its labels."""

        def replaced(token: re.Match[str]) -> str:
            name = _identifier(token).casefold()
            if name not in self._withheld or name in tables:
                return token[0]
            if token["bare"]:
                is_keyword = name in ERROR_WORDS or name in TYPE_WORDS or name[0].isdigit()
                return token[0] if is_keyword else "withheld"
            return f"{token[0][0]}{WITHHELD}{token[0][0]}"

        return _SQL_TOKEN.sub(replaced, sql) if self._withheld else sql

    @cached_property
    def has_cells(self) -> bool:
        """Whether the run had labels that a reader would take for names."""
        if self._sightings.has_unknown_cells or self._sightings.cells:
            return True
        if any(self._names_among(heading.names, of_table=False)[1] for heading in self._sightings.written):
            return True
        return not all(map(_VALUE.search, self._withheld))

    def has_withheld(self, label: str) -> bool:
        return label in self._all_labels and not self._is_safe(label, False)

    def note_frames(self) -> None:
        """By its labels a frame is known again, after its file was copied, renamed or uploaded."""
        for heading in self._sightings.written:
            names, has_cells = self._names_among(heading.names, of_table=False)
            if has_cells:
                self._decisions.note("header of cells", [_signature(heading.labels)])
                self._decisions.note("sent label", names)
            elif not all(map(_is_common_name, heading.labels)):
                self._decisions.note("true header", [_signature(heading.labels)])

    def note_dataset(self, subject: str, columns: Sequence[Column], *, of_table: bool) -> None:
        self._note(subject, *self._names_among(headers.of_schema(columns).names, of_table=of_table))

    def note_labels(self, subject: str, labels: Sequence[str]) -> bool:
        """Of what was written without a frame. Returns whether some may be cells."""
        self._all_labels.update(labels)
        names, has_cells = self._names_among(labels, of_table=False)
        self._note(subject, names, has_cells)
        if has_cells and names:  # or else this may be no header, but one of countless rows
            self._decisions.note("header of cells", [_signature(labels)])
        return has_cells

    def note_unseen(self, subject: str) -> None:
        """Its labels may be any that the run had, so readers get all the run's names to choose from."""
        self._note(subject, [], has_cells=True)
        if self._has_offered_names:
            return
        self._has_offered_names = True
        self._look_at_plain_files()
        labels = (*self._names, *self._plain_names, *self._record_keys, *self._all_labels)
        spelled = (*self._sql_identifiers, *self._seen.code.running.texts())
        offered = list(dict.fromkeys((*labels, *spelled)))[:MAX_NAMES_OFFERED]
        self._decisions.share("sent label", self._names_among(offered, of_table=False)[0])

    def _note(self, subject: str, names: list[str], has_cells: bool) -> None:
        if has_cells:
            self.noted.add(subject)
            self._decisions.note_cells(subject)
        if self._decisions.may_hold_cells(subject):
            self._decisions.share("sent label", names)

    def _names_among(self, labels: Iterable[str], *, of_table: bool) -> tuple[list[str], bool]:
        """In lower case, and whether there are others that a reader could not tell from them."""
        doubtful = [label for label in labels if label != WITHHELD and not _VALUE.search(label)]
        names = [label.casefold() for label in doubtful if self._is_safe(label, of_table)]
        return sorted(names), len(names) < len(doubtful)

    def _judge(self, label: str, of_table: bool) -> bool:
        folded = label.casefold()
        if label == WITHHELD or _VALUE.search(label) or label in self._sightings.literals:
            return False
        if folded in self._names:
            return True
        if self._sightings.has_unknown_cells or _holds_any(label, self._sightings.cells):
            return folded in self._sql_identifiers and not self._is_doubted(label)
        if folded in self._record_keys:
            return True
        if not self._is_doubted(label) and (of_table or folded in self._likely_names):
            return True
        if not self._is_doubted(label) and folded in self._sql_identifiers:
            return True
        return self._is_computed(label)

    def _is_doubted(self, label: str) -> bool:
        """SQL that pivots by hand names each column after a value that it compares with."""
        return label.casefold() in self._doubted or _holds_any(label, self._sql_values)

    def _is_computed(self, label: str) -> bool:
        words = words_of(label)
        if not words or all(word.isdigit() for word in words):
            return self._seen.code.spells(label)
        if "".join(words) in self._known_words or all(self._is_known_word(word, label) for word in words):
            return True
        if self._seen.code.spells(label):
            return True
        if label in self._sightings.old_names and self._seen.code.maps(self._sightings.old_names[label], label):
            return True
        if self._plain_files:
            self._look_at_plain_files()
            return self._is_computed(label)
        return False

    def _is_known_word(self, word: str, label: str) -> bool:
        if word in self._known_words or word in COMPUTED_WORDS or word in HEADER_WORDS:
            return True
        if word.isdigit():
            return bool(_SMALL_NUMBER_OR_YEAR.fullmatch(word)) or self._is_counted(label) or self._has_word(word)
        if self._has_word(word):
            return True
        # Joined without a separator, as `rawemail` is.
        for at in range(2, min(len(word), 60) - 1):
            for name, affix in ((word[:at], word[at:]), (word[at:], word[:at])):
                if name in self._names and self._has_word(affix):
                    return True
        return False

    def _has_word(self, word: str) -> bool:
        return self._seen.code.has_word(word)

    def _is_counted(self, label: str) -> bool:
        """As `feature_499` is where there is a `feature_1` too, and `user_4711` is not."""
        return any(_NUMBER.sub(first, label) in self._all_labels for first in ("0", "1"))

    @cached_property
    def _known_words(self) -> set[str]:
        known: set[str] = set()
        likely = (name for name in self._likely_names if not self._is_doubted(name))
        for name in (*self._names, *self._record_keys, *likely):
            known |= _words_in_any_case(self._spellings.get(name, name))
        return known

    @cached_property
    def _spellings(self) -> dict[str, str]:
        """The case of a name tells its words apart."""
        return {label.casefold(): label for label in self._all_labels}

    def _look_at_plain_files(self) -> None:
        files, self._plain_files = self._plain_files, []
        for file, may_hold_cells in files:
            for name in self._names_in(samples.heading_of_file(file.name), may_hold_cells(file)):
                self._plain_names.add(name)
                self._known_words.update(_words_in_any_case(name))

    def _names_in(self, heading: Heading, may_hold_cells: bool) -> set[str]:
        """In lower case. What the data's writer decided goes before what its reader can see."""
        labels = {*heading.labels, *heading.names}
        self._all_labels |= labels
        signature = _signature(heading.labels)
        if self._decisions.knows("header of cells", signature):
            return self._sent_before({label.casefold() for label in labels})
        names = set(heading.names)
        if self._decisions.knows("true header", signature):
            names.update(label for label in heading.labels if not _VALUE.search(label))
        elif heading.may_be_header and not names and self._is_familiar(heading.labels):
            names = labels - pivoted_labels(heading.labels)
        folded = {name.casefold() for name in names}
        return self._sent_before(folded) if may_hold_cells else folded

    def _sent_before(self, labels: set[str]) -> set[str]:
        return {label for label in labels if self._decisions.knows("sent label", label)}

    def _is_familiar(self, labels: Sequence[str]) -> bool:
        own = [label for label in labels if not headers.is_made_up(label)]
        enough = max(len(own) * FAMILIAR_SHARE, 1)
        others = [label for label in own if not _is_common_name(label)]
        common = len(own) - len(others)
        return common >= enough or common + sum(map(self._seen.code.spells, others)) >= enough

    def _is_safe(self, word: str, of_table: bool) -> bool:
        """Of a label, or of a word in a nested type."""
        if all(part in TYPE_WORDS or part.isdigit() for part in words_of(word)) and not re.search(r"\d{4}", word):
            return True
        return self.is_name(word, of_table=of_table)

    def _plain_type(self, kind: str | None, of_table: bool) -> str | None:
        """An enumeration's full name lists its values, and a struct's its fields."""
        if kind and (listing := _LISTS_VALUES.search(kind)):
            return listing[1]
        if not kind or not headers.is_nested(kind):
            return kind
        return headers.NAME_IN_TYPE.sub(lambda word: word[0] if self._is_safe(word[0], of_table) else WITHHELD, kind)

    @cached_property
    def _withheld(self) -> set[str]:
        aliases = {"".join(alias) for sql, _ in self._seen.queries for alias in _ALIAS.findall(sql)}
        suspects = self._all_labels | {alias for alias in aliases if self._is_doubted(alias)}
        return {label.casefold() for label in suspects if not self._is_safe(label, True)} - {WITHHELD}

    @cached_property
    def _sql_identifiers(self) -> set[str]:
        return {_identifier(token).casefold() for token in self._sql_tokens()}

    @cached_property
    def _sql_values(self) -> set[tuple[str, ...]]:
        compared = (token["literal"] for token in self._sql_tokens() if token["literal"])
        return {words for words in map(first_words, {*compared, *self._seen.concealed}) if len("".join(words)) > 1}

    def _sql_tokens(self) -> Iterator[re.Match[str]]:
        for sql, _ in self._seen.queries:
            yield from _SQL_TOKEN.finditer(sql)


def _identifier(token: re.Match[str]) -> str:
    return (token["quoted"] or token["ticked"] or token["bare"] or "").replace('""', '"')


def _signature(labels: Iterable[str]) -> str:
    return "\n".join(sorted(label for label in labels if not headers.is_made_up(label)))


def _words_in_any_case(name: str) -> set[str]:
    words = words_of(name)
    return {*words, *words_of(name.lower()), "".join(words)}


def _is_common_name(label: str) -> bool:
    """Such as `First Name`, `vendor_code` and `shipDate`, but not `Main Street`."""
    words = words_of(label)
    if all(word in HEADER_WORDS or word.isdigit() for word in words):
        return any(word in HEADER_WORDS for word in words)
    return " " not in label and len(words) > 1 and words[-1] in HEADER_WORDS


def _holds_any(label: str, cells: Collection[tuple[str, ...]]) -> bool:
    """By words, since labels that are made from cells are often joined, prefixed or put in another case."""
    words = first_words(label) if cells else ()
    return any(words[start:end] in cells for end in range(1, len(words) + 1) for start in range(end))
