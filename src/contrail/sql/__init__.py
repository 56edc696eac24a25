"""SQL text to table and column lineage. Names load on first use, and sqlglot only once a query must be parsed."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from contrail.sql.analysis import Analysis, analyze
    from contrail.sql.generated import generated_columns
    from contrail.sql.masking import fingerprint, mask
    from contrail.sql.session import Session
    from contrail.sql.types import (
        Catalog,
        ColumnChange,
        FileRef,
        Problem,
        ResultColumn,
        ResultSource,
        Statement,
        TableInfo,
        TableName,
        Unresolved,
    )

__all__ = [
    "Analysis",
    "Catalog",
    "ColumnChange",
    "FileRef",
    "Problem",
    "ResultColumn",
    "ResultSource",
    "Session",
    "Statement",
    "TableInfo",
    "TableName",
    "Unresolved",
    "analyze",
    "fingerprint",
    "generated_columns",
    "mask",
]

_MODULES = {
    "Analysis": "analysis",
    "analyze": "analysis",
    "fingerprint": "masking",
    "generated_columns": "generated",
    "mask": "masking",
    "Session": "session",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"{__name__}.{_MODULES.get(name, 'types')}"), name)
    return value
