"""Keep of an error's message only its author's wording and the names that are known.

no account for Ann            ->  no account for ***
column "amount" is ambiguous  ->  the same, where the code or a schema spells `amount`
"""

import builtins
import re
import traceback
from collections.abc import Collection, Iterable, Iterator
from types import CodeType

from contrail.privacy.raised import values_in
from contrail.privacy.user_code import UserCode, is_library
from contrail.privacy.vocabulary import ERROR_WORDS
from contrail.privacy.words import TOKEN, tokens_of, words_of

MASK = "***"
MAX_CAUSES = 20
RAISING_FRAMES = 3
"""A message is often worded a call or two above the `raise`."""

_PART = re.compile(
    r"""(?sx)
    (?P<quoted> (?<!\w)[bruf]?'.*?(?:'(?!\w)|$) | ".*?(?:"|$) | `.*?(?:`|$) )  # an apostrophe opens no quote
    | \w+ (?:[-.@/+:]\w+)*
    | [^\x00-\x7f]
    """
)
_MYSQL_PAIR = re.compile(r"""\((\d{4}), (["'])(.*)\2\)$""")
_QUOTED_SENTENCE = re.compile(r"""(["'])(\w+ \w+) .*\1""")
_LIKE_A_KEY = re.compile(r"[A-Z\d_]{12,}|(?=\w*\d)(?=\w*[A-Z])\w{12,}")
_PORT = re.compile(r"(?<=[^\W\d]):\d{2,5}\b")
_BEFORE_A_CODE = re.compile(r"(?i)\b(?:errno|line|status|code|position|char|port|signal|http|base|than)\W{1,2}$")
_AFTER_A_CODE = re.compile(r" (?:Client Error|Server Error|positional|required|columns|fields|results?)\b")
_BEFORE_A_TABLE = re.compile(r"(?i)\b(?:relation|table|view|schema|database|column|model)(?: with name)?:? $")
_BEFORE_A_DEFINED_NAME = re.compile(r"(?:violates [\w -]{1,20} constraint|No module named) $")
_TYPE_NAME = re.compile(r"(?:u?int|float|utf|[iuf])(?:8|16|32|64)|nonetype|dataframe|series|ndarray|datetime|decimal")
_MASKS_IN_A_ROW = re.compile(r"\*\*\*(?:[ ,.'-]{0,2}\*\*\*)+")


class Wording:
    """Without `code`, as in the scheduler, only the common wording of errors and the names that are added are known."""

    def __init__(self, code: UserCode | None = None, errors: Collection[BaseException] = ()) -> None:
        self._code = code
        self._errors = errors
        self._names: set[str] = set()
        self._written: set[str] = set()
        self._formatted_in: set[str] = set()
        self._types: set[str] = set()

    def add_names(self, names: Iterable[str]) -> None:
        """Those of datasets, columns and jobs."""
        for name in names:
            self._names |= tokens_of(name)

    def is_exception(self, name: str) -> bool:
        """Whether this is a built-in exception, or the type of one of the errors or of their causes."""
        self._read_errors()
        return _is_built_in_type(name) or name.casefold() in self._types

    def type_of(self, message: str) -> str | None:
        """That of the error with this message."""
        raised = (error for error in self._errors if isinstance(error, Exception) and _text_of(error) == message)
        return next((type(error).__name__ for error in raised), None)

    def keep_known(self, message: str) -> str:
        self._read_errors()
        if pair := _MYSQL_PAIR.search(message):  # its quotes hold the whole message
            return f"{self.keep_known(message[: pair.start()])}({pair[1]}) {self.keep_known(pair[3])}"
        if (sentence := _QUOTED_SENTENCE.fullmatch(message)) and tokens_of(sentence[2]) <= self._written:
            message = message[1:-1].replace("\\'", "'")  # a `KeyError` quotes even a library's own words
        return _MASKS_IN_A_ROW.sub(MASK, _PART.sub(self._judge, message))

    def _judge(self, part: re.Match[str]) -> str:
        text = part[0]
        before = part.string[max(part.start() - 60, 0) : part.start()]
        if part["quoted"]:
            return self._quoted(text, before)
        if text.isdecimal():
            is_code = _BEFORE_A_CODE.search(before) or _AFTER_A_CODE.match(part.string, part.end())
            return text if is_code and len(text) <= 5 else MASK
        if _BEFORE_A_TABLE.search(before) and self._is_name(text, of_table=True):
            return text
        if (port := _PORT.search(text)) and self._is_name(text[: port.start()]):
            return text[: port.end()] + self.keep_known(text[port.end() :])
        if "/" in text:
            return TOKEN.sub(lambda token: token[0] if self._is_wording(token[0]) else MASK, text)
        tokens = TOKEN.findall(text)
        return text if tokens and all(map(self._is_wording, tokens)) else MASK

    def _quoted(self, quoted: str, before: str) -> str:
        """What is quoted is most often a value, so a common word is not enough here."""
        if quoted[0].isalpha():  # the `b` of bytes
            return quoted[0] + self._quoted(quoted[1:], before)
        text = quoted[1:].removesuffix(quoted[0])
        if not TOKEN.search(text) and text.isascii() and text != MASK:
            return quoted
        if before.endswith("set to ") and text in ERROR_WORDS:  # a task's state
            return quoted
        if _BEFORE_A_DEFINED_NAME.search(before) and re.fullmatch(r"[\w.]+", text):
            return quoted
        of_table = bool(_BEFORE_A_TABLE.search(before))
        if before and not of_table and _LIKE_A_KEY.fullmatch(text) and text.casefold() not in self._names:
            return f"'{MASK}'"  # code spells out keys and tokens too
        if self._is_name(text, of_table=of_table):
            return quoted
        if text.count("/") and " " not in text:  # a path keeps the parts that are known
            return TOKEN.sub(lambda token: token[0] if self._is_name(token[0]) else MASK, quoted)
        return f"'{MASK}'"

    def _is_name(self, text: str, *, of_table: bool = False) -> bool:
        folded = text.casefold()
        if not re.search(r"[^\W\d]", text):
            return False
        if _TYPE_NAME.fullmatch(folded) or folded == "utf-8" or _is_built_in_type(text):
            return True
        if self._code and self._code.python.spells(text):
            return True
        return all(self._is_part_of_name(part, of_table) for part in folded.split("."))

    def _is_part_of_name(self, part: str, of_table: bool) -> bool:
        if part in self._names or part in self._types:
            return True
        if self._code is None:
            return False
        # Settings hold passwords too, so they vouch only where a table's or a column's name stands.
        return part in self._code.python.tokens or (of_table and part in self._code.settings.tokens)

    def _is_wording(self, token: str) -> bool:
        folded = token.casefold()
        if folded in self._written or self._is_name(token):
            return True
        if folded in self._formatted_in:
            return False
        # Such as `task_failure` and `NoSuchKey`.
        return all(word in ERROR_WORDS for word in words_of(token))

    def _read_errors(self) -> None:
        if self._types:
            return
        for error in (cause for raised in self._errors for cause in _with_causes(raised)):
            kind = type(error)
            self._types |= {kind.__name__.casefold(), f"{kind.__module__}.{kind.__qualname__}".casefold()}
            frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
            for frame in frames[-RAISING_FRAMES:]:
                if is_library(frame.f_code.co_filename) or self._code is None:
                    self._written |= tokens_of(" ".join(_constants(frame.f_code)))
            cause = error.__cause__ or error.__context__
            passed_on = tokens_of(_text_of(cause)) if cause else set()
            self._formatted_in |= tokens_of(" ".join(values_in(error))) - passed_on


def _is_built_in_type(name: str) -> bool:
    return isinstance(vars(builtins).get(name), type)


def _with_causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(MAX_CAUSES):
        if error is None:
            return
        yield error
        error = error.__cause__ or error.__context__


def _constants(code: CodeType) -> Iterator[str]:
    """Without the docstring, whose examples hold all sorts of words."""
    for position, constant in enumerate(code.co_consts):
        if isinstance(constant, str) and not (position == 0 and "\n" in constant):
            yield constant


def _text_of(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return ""
