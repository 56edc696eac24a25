"""Wrap every public function of Arrow that may be given a table or an array, each with its rule."""

import functools
import inspect
from collections.abc import Iterator
from typing import Any

from contrail.capture.frames import conversions, operations, traces
from contrail.capture.frames.arrow import arrays, repeating, tabular
from contrail.capture.frames.entries import SPECIAL, Entry, Table, table_of
from contrail.capture.frames.operations import counted_rows, not_followed, shown
from contrail.capture.frames.traces import AGGREGATION, COUNT, FILTER, GROUP_BY, HASH, SORT, TRANSFORMATION
from contrail.capture.probe import Hook

_DESCRIBE = """schema schema_arrow projected_schema dataset_schema column_names num_columns field type nbytes
    get_total_buffer_size validate is_cpu device_type num_chunks offset files format filesystem partitioning
    partition_expression close closed num_row_groups __contains__"""

_ANY = table_of(
    (_DESCRIBE, None),
    ("__len__ length num_rows shape", counted_rows),
    ("to_pandas to_numpy __array__", conversions.converted),
    ("filter take slice", tabular.picked),
    ("drop_null", tabular.without_nulls),
    ("to_string", shown),
    ("__arrow_c_array__ __arrow_c_device_array__ _export_to_c __reduce_ex__", not_followed),
)

_TABLE = _ANY | table_of(
    ("rename_columns combine_chunks unify_dictionaries replace_schema_metadata to_batches to_reader", tabular.same),
    ("select drop drop_columns remove_column", tabular.chosen),
    ("column __getitem__", tabular.column),
    ("columns itercolumns", tabular.all_columns),
    ("add_column append_column set_column", tabular.with_column),
    ("cast", tabular.cast),
    ("flatten", tabular.flattened),
    ("sort_by", tabular.ordered),
    ("group_by", tabular.grouped),
    ("join", tabular.join),
    ("join_asof", tabular.join_asof),
    ("from_pandas from_arrays from_pydict", tabular.made),
    ("from_batches", tabular.concatenated),
)

_SOURCE = _ANY | table_of(
    ("read read_all read_pandas read_next_batch __next__ read_row_group read_row_groups iter_batches", tabular.read),
    ("to_table to_batches to_reader scanner head take", tabular.read),
    ("sort_by", tabular.ordered),
    ("__iter__", None),
    ("metadata count_rows", not_followed),
)

_ARRAY = _ANY | table_of(
    ("combine_chunks chunk chunks unify_dictionaries", arrays.same),
    ("__getitem__", tabular.picked),
    ("cast fill_null is_null is_valid is_nan dictionary_encode dictionary_decode", arrays.computed),
    ("field", arrays.field),
    ("sum", arrays.made(AGGREGATION)),
    ("unique", arrays.by_itself(GROUP_BY)),
    ("sort", arrays.by_itself(SORT)),
    ("value_counts", arrays.by_itself(GROUP_BY, AGGREGATION)),
    ("from_pandas", None),
)

_FUNCTIONS = table_of(
    ("table record_batch", tabular.made),
    ("concat_tables concat_batches", tabular.concatenated),
    ("array chunked_array concat_arrays", arrays.gathered),
    ("scalar repeat", not_followed),
)

_COMPUTE = table_of(
    ("filter take array_filter array_take", tabular.picked),
    ("drop_null", tabular.without_nulls),
    ("if_else case_when choose", arrays.chosen),
    ("count count_distinct", arrays.made(COUNT)),
    ("hash32 hash64", arrays.made(HASH)),
    ("unique", arrays.by_itself(GROUP_BY)),
    ("value_counts mode", arrays.by_itself(GROUP_BY, AGGREGATION)),
    ("list_flatten", arrays.by_itself(FILTER, TRANSFORMATION)),
    ("sort_indices array_sort_indices select_k_unstable top_k_unstable bottom_k_unstable", arrays.sorted_positions),
    ("cast fill_null fill_null_forward fill_null_backward dictionary_encode pairwise_diff", arrays.computed),
    ("cumulative_sum cumulative_prod cumulative_min cumulative_max cumulative_mean", arrays.made(AGGREGATION)),
    ("rank quantile", arrays.made(AGGREGATION)),
    ("make_struct", arrays.struct),
    ("struct_field", arrays.field),
    ("call_function", not_followed),
    ("field get_function list_functions function_registry", None),
)
_BY_KIND = {"scalar": Entry(arrays.computed), "scalar_aggregate": Entry(arrays.made(AGGREGATION))}


def _wrap(owner: Any, name: str, entry: Entry | None) -> None:
    if entry:
        operations.wrap_member(owner, name, operations.tracing(entry.rule, entry.before))


def _family_of(root: Any) -> Iterator[type]:
    yield root
    for derived in root.__subclasses__():
        yield from _family_of(derived)


def _wrap_family(root: type, table: Table) -> None:
    """A class and those of Arrow that derive from it, each for its own members."""
    for kind in _family_of(root):
        for name, member in list(vars(kind).items()) if kind.__module__.startswith("pyarrow.") else ():
            is_public = not name.startswith("_") or name in SPECIAL or name in table
            if is_public and (inspect.isroutine(member) or inspect.isdatadescriptor(member)):
                _wrap(kind, name, table.get(name, Entry(not_followed)))


def _attach_to_arrays(pyarrow: Any) -> None:
    """pandas keeps its texts in such arrays, and a wrapper would slow each of its operations."""
    traces.before_first_trace.clear()
    for kind in (pyarrow.Array, pyarrow.ChunkedArray):
        _wrap_family(kind, _ARRAY)
        _wrap(kind, "to_pandas", _ANY["to_pandas"])


def _attach(pyarrow: Any, _: str) -> None:
    _wrap_family(pyarrow.Table.__base__, _TABLE)
    for kind in (*_family_of(pyarrow.Array), pyarrow.ChunkedArray):
        traces.before_first_trace[kind] = functools.partial(_attach_to_arrays, pyarrow)
    _wrap(pyarrow.Array, "from_pandas", Entry(arrays.gathered))
    _wrap_family(pyarrow.RecordBatchReader, _SOURCE | table_of(("from_batches", tabular.concatenated)))
    _wrap(pyarrow.TableGroupBy, "aggregate", Entry(tabular.aggregated))
    for owner in (pyarrow.Table, pyarrow.RecordBatch):
        _wrap(owner, "to_pandas", _ANY["to_pandas"])  # it comes from a base class that arrays share
    for name in _FUNCTIONS.keys() & vars(pyarrow).keys():
        _wrap(pyarrow, name, _FUNCTIONS[name])
    repeating.attach(pyarrow)


def _attach_compute(compute: Any, _: str) -> None:
    for name, function in list(vars(compute).items()):
        described = getattr(function, "__arrow_compute_function__", None)
        if name in _COMPUTE:
            _wrap(compute, name, _COMPUTE[name])
        elif inspect.isfunction(function) and function.__module__ == compute.__name__ and not name.startswith("_"):
            kind = compute.get_function(described["name"]).kind if described else ""
            _wrap(compute, name, _BY_KIND.get(kind, Entry(not_followed)))
            if kind == "scalar":
                repeating.remember(compute, name)
    _wrap(compute.Expression, "isin", Entry(not_followed))


def _attach_to_class(table: Table, module: Any, name: str) -> None:
    _wrap_family(getattr(module, name), table)


_attach_to_source = functools.partial(_attach_to_class, _SOURCE)

HOOKS = [
    Hook("pyarrow:table", _attach),
    Hook("pyarrow.compute:cast", _attach_compute),
    Hook("pyarrow.dataset:Dataset", _attach_to_source, in_place=True),
    Hook("pyarrow.dataset:Scanner", _attach_to_source, in_place=True),
    Hook("pyarrow.parquet:ParquetFile", _attach_to_source, in_place=True),
    Hook("pyarrow.acero:TableSourceNodeOptions", lambda owner, name: _wrap(owner, name, Entry(not_followed))),
]
