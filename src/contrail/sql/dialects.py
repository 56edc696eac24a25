"""How the dialects differ in quoting, case folding and scoping."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Final


@dataclass(frozen=True, slots=True)
class Dialect:
    name: str
    parsers: tuple[str, ...]
    """sqlglot's grammars to try in turn: the dialect's own, and then its relatives, which fill gaps in it."""
    fold_table: Callable[[str], str] = str.lower
    fold_column: Callable[[str], str] = str.lower
    quotes_keep_case: bool = False
    keeps_alias_case: bool = False
    identifier_quotes: str = '"'
    backslash_escapes: bool = False
    dollar_quotes: bool = False
    nested_comments: bool = False
    line_comments: tuple[str, ...] = ("--",)
    """Patterns for what makes the rest of a line a comment."""
    reuses_aliases: bool = False
    """A select list may use the aliases that it defined further left."""
    has_row_values: bool = False
    """A table's alias may stand for its whole row."""
    has_declare_section: bool = False
    """One DECLARE opens a list of declarations, which lasts until BEGIN."""
    ddl_commits: bool = False
    default_schema: str | None = None
    """Set where USE names a database, which holds schemas."""

    def table(self, name: str, quoted: bool = False) -> str:
        return name if quoted and self.quotes_keep_case else self.fold_table(name)

    def column(self, name: str, quoted: bool = False) -> str:
        return name if quoted and self.quotes_keep_case else self.fold_column(name)

    def alias(self, name: str, quoted: bool = False) -> str:
        """The name that a new column gets."""
        return name if self.keeps_alias_case else self.column(name, quoted)


GENERIC: Final = Dialect(
    "generic", ("", "postgres", "snowflake", "mysql", "tsql", "oracle"), identifier_quotes='"`', dollar_quotes=True
)
_POSTGRES: Final = Dialect(
    "postgres",
    ("postgres", "duckdb"),
    quotes_keep_case=True,
    dollar_quotes=True,
    nested_comments=True,
    has_row_values=True,
    has_declare_section=True,
)
_HIVE: Final = Dialect("hive", ("hive", "databricks"), identifier_quotes="`", backslash_escapes=True)
_SPARK: Final = replace(_HIVE, name="spark", parsers=("spark", "databricks"), reuses_aliases=True, nested_comments=True)

DIALECTS: Final = {
    dialect.name: dialect
    for dialect in (
        _POSTGRES,
        replace(
            _POSTGRES,
            name="redshift",
            parsers=("redshift", "postgres", "snowflake"),
            quotes_keep_case=False,
            backslash_escapes=True,
            reuses_aliases=True,
            has_row_values=False,
        ),
        Dialect(
            "snowflake",
            ("snowflake", "oracle"),
            fold_table=str.upper,
            fold_column=str.upper,
            quotes_keep_case=True,
            backslash_escapes=True,
            dollar_quotes=True,
            line_comments=("--", "//"),
            reuses_aliases=True,
            has_declare_section=True,
            ddl_commits=True,
            default_schema="PUBLIC",
        ),
        Dialect(
            "bigquery",
            ("bigquery",),
            fold_table=str,
            keeps_alias_case=True,
            identifier_quotes="`",
            backslash_escapes=True,
            line_comments=("--", "#"),
            has_row_values=True,
        ),
        Dialect(
            "mysql",
            ("mysql", "oracle"),
            fold_table=str,
            keeps_alias_case=True,
            identifier_quotes="`",
            backslash_escapes=True,
            line_comments=(r"--(?![\w(.])", "#"),
            ddl_commits=True,
        ),
        Dialect(
            "tsql",
            ("tsql",),
            keeps_alias_case=True,
            identifier_quotes='"[',
            nested_comments=True,
            line_comments=("--", r"(?<![^\r\n\ufeff]):(?i:setvar|connect|on error|r)\s"),
            default_schema="dbo",
        ),
        Dialect(
            "oracle",
            ("oracle", "snowflake"),
            ddl_commits=True,
            fold_table=str.upper,
            fold_column=str.upper,
            quotes_keep_case=True,
            has_declare_section=True,
        ),
        _HIVE,
        _SPARK,
        replace(_SPARK, name="databricks", parsers=("databricks", "snowflake"), dollar_quotes=True),
        Dialect("trino", ("trino", "postgres"), dollar_quotes=True),
        Dialect("athena", ("trino", "hive"), identifier_quotes='"`'),
        Dialect(
            "clickhouse",
            ("clickhouse",),
            fold_table=str,
            fold_column=str,
            identifier_quotes='"`',
            backslash_escapes=True,
            dollar_quotes=True,
            line_comments=("--", "# ", "#!"),
            reuses_aliases=True,
        ),
        Dialect(
            "duckdb",
            ("duckdb", "postgres"),
            keeps_alias_case=True,
            dollar_quotes=True,
            nested_comments=True,
            reuses_aliases=True,
            has_row_values=True,
        ),
        Dialect("sqlite", ("sqlite", "postgres"), keeps_alias_case=True, identifier_quotes='"`['),
    )
}

_RELATIVES: Final = {
    "postgresql": "postgres",
    "materialize": "postgres",
    "risingwave": "postgres",
    "mariadb": "mysql",
    "doris": "mysql",
    "starrocks": "mysql",
    "singlestore": "mysql",
    "mssql": "tsql",
    "sqlserver": "tsql",
    "fabric": "tsql",
    "presto": "trino",
    "dune": "trino",
    "spark2": "spark",
    "sqlite3": "sqlite",
}
_OTHER_GRAMMARS: Final = frozenset({"teradata", "exasol", "dremio", "drill", "druid", "solr", "tableau"})


def find_dialect(name: str | None) -> Dialect:
    """The dialect of this name, or generic SQL where there is none."""
    # sqlglot's names may carry settings, as in "duckdb, version=1.2".
    key = (name or "").partition(",")[0].strip().lower()
    if key in _OTHER_GRAMMARS:
        return replace(GENERIC, name=key, parsers=(key, *GENERIC.parsers), reuses_aliases=True)
    return DIALECTS.get(_RELATIVES.get(key, key), GENERIC)


def words(text: str) -> frozenset[str]:
    """A set of keywords or names, written with spaces between them."""
    return frozenset(text.split())
