"""Which rule each of pandas' functions has. A public one that is not named here lets its operands escape."""

from contrail.capture.frames.entries import Entry
from contrail.capture.frames.entries import table_of as _table
from contrail.capture.frames.operations import Rule, counted_rows, not_followed_in_place, shown, without_effect
from contrail.capture.frames.pandas import accessors, assigning, combining, computing, expressions, grouping, reshaping
from contrail.capture.frames.pandas import selecting as select
from contrail.capture.frames.pandas.shapes import note_subject
from contrail.capture.frames.traces import AGGREGATION, TRANSFORMATION


def _changing(rule: Rule) -> Entry:
    return Entry(rule, note_subject, not_followed_in_place)


def _special(names: str, prefixes: tuple[str, ...] = ("",)) -> str:
    return " ".join(f"__{prefix}{name}__" for name in names.split() for prefix in prefixes)


_ARITHMETIC = "add sub mul truediv floordiv mod pow divmod"
_OPERATORS = (
    _special(f"{_ARITHMETIC} and or xor", ("", "r", "i")) + " " + _special("eq ne lt le gt ge neg pos invert abs")
)
_REDUCTIONS = "sum prod product min max mean median std var sem skew kurt kurtosis count nunique any all quantile"
_ITEM_BY_ITEM = computing.item_by_item()
_BY_FUNCTION = Entry(computing.applied, computing.read_function)

_VALUES = _table(
    (_OPERATORS, _ITEM_BY_ITEM),
    ("isna isnull notna notnull isin", _ITEM_BY_ITEM),
    ("astype fillna round", computing.some_columns_computed),
    ("__array_ufunc__", computing.ufunc),
    ("values array to_numpy __array__", computing.as_array),
    ("copy __copy__ __deepcopy__ infer_objects take repeat ravel view", select.same),
    ("sort_values", select.sorted_by_values),
    ("dropna drop_duplicates", select.filtered_by_values),
    ("duplicated", computing.duplicated),
    ("unique", computing.distinct),
    ("value_counts", grouping.counted_values),
    ("map", _BY_FUNCTION),
    ("__len__ size", counted_rows),
    ("__repr__", shown),
    ("dtype dtypes name ndim nbytes memory_usage flags attrs str dt cat list struct", None),
)
"""What frames, series and indexes have in common."""

_LABELLED = _VALUES | _table(
    (f"{_ARITHMETIC} div divide multiply subtract eq ne lt le gt ge", _ITEM_BY_ITEM),
    ("radd rsub rmul rdiv rtruediv rfloordiv rmod rpow rdivmod __round__", _ITEM_BY_ITEM),
    ("abs clip between combine_first", _ITEM_BY_ITEM),
    ("replace", computing.some_columns_computed),
    ("where mask", computing.item_by_item(condition="cond")),
    ("cumsum cumprod cummin cummax", computing.along_rows(AGGREGATION)),
    ("shift diff pct_change rank ffill bfill pad backfill interpolate", computing.along_rows(TRANSFORMATION)),
    (f"{_REDUCTIONS} describe mode autocorr", computing.reduced),
    ("idxmax idxmin argmax argmin", computing.position_of_extreme),
    ("apply applymap transform agg aggregate", _BY_FUNCTION),
    ("head tail sample convert_dtypes set_flags droplevel swaplevel reorder_levels select_dtypes", select.same),
    ("drop filter truncate at_time between_time first last asfreq", select.by_index),
    ("reindex reindex_like", select.reindexed),
    ("sort_index", select.sorted_by_index),
    ("nlargest nsmallest", select.extremes),
    ("rename rename_axis set_axis add_prefix add_suffix", select.relabelled),
    ("tz_convert tz_localize to_period to_timestamp", select.index_computed),
    ("to_frame squeeze", select.as_frame),
    ("reset_index", select.index_reset),
    ("pop", _changing(select.popped)),
    ("__delitem__", _changing(select.deleted)),
    ("update", _changing(assigning.updated)),
    ("_set_axis", _changing(assigning.axis_set)),
    ("groupby", grouping.grouped),
    ("resample", grouping.resampled),
    ("rolling expanding ewm", grouping.windowed),
    ("unstack", reshaping.unstacked),
    ("explode", reshaping.exploded),
    ("info", without_effect),
    ("index axes keys loc iloc at iat pipe __contains__", None),
    # Their readers and writers are in `probes/frames/`.
    ("to_csv to_json to_excel to_pickle to_hdf to_sql", None),
)

FRAME = _LABELLED | _table(
    ("__init__", Entry(combining.frame_made, None, not_followed_in_place)),
    ("__getitem__ get", select.frame_item),
    ("__setitem__", _changing(assigning.column_set)),
    ("insert", _changing(assigning.inserted)),
    ("isetitem", not_followed_in_place),
    ("set_index", select.index_set),
    ("items", select.each_column),
    ("iterrows", select.each_row),
    ("merge", combining.joined_on_keys),
    ("join", combining.joined_on_index),
    ("query", Entry(expressions.queried, None, expressions.not_followed)),
    ("eval", Entry(expressions.evaluated, None, expressions.not_followed)),
    ("pivot pivot_table", reshaping.pivoted),
    ("stack", reshaping.stacked),
    ("melt", reshaping.melted),
    ("_repr_html_", shown),
    # The number of rows is counted where these ask the index for it.
    ("columns shape size empty __len__ __iter__ assign select from_dict", None),
    ("to_xml to_html to_parquet to_feather to_orc to_stata", None),
)

SERIES = _LABELLED | _table(
    ("__init__", Entry(combining.series_made, None, not_followed_in_place)),
    ("__getitem__ get", select.series_item),
    ("__setitem__", _changing(assigning.series_set)),
    ("case_when", computing.cases),
    ("corr cov dot item", computing.reduced),
    ("shape", counted_rows),
    ("empty", None),
)

_TIME_PARTS = "year quarter month day hour minute second date time dayofweek day_of_week weekday dayofyear day_of_year"

INDEX = _VALUES | _table(
    ("__new__ from_arrays from_frame", combining.values_made),
    ("__getitem__", select.series_item),
    (f"{_TIME_PARTS} strftime normalize floor ceil month_name day_name", _ITEM_BY_ITEM),
    ("to_period to_timestamp tz_convert tz_localize", _ITEM_BY_ITEM),
    ("min max nunique any all", computing.reduced),
    ("to_series to_frame", select.as_frame),
    ("rename set_names", select.same),
    ("get_level_values", select.level_values),
    ("shape", counted_rows),
    # pandas asks for these all the time. They tell of the index's form, or of the place of one label.
    ("names nlevels empty is_ get_loc __contains__ inferred_type has_duplicates", None),
    ("hasnans is_unique is_monotonic_increasing is_monotonic_decreasing", None),
    ("start stop step tz tzinfo unit freq freqstr closed ordered resolution", None),
)

INDEXER = _table(
    ("__getitem__", Entry(select.located, select.trace_keys)),
    ("__setitem__", Entry(assigning.located_set, assigning.note_located)),
)

ACCESSOR = _table(("__init__", accessors.made), ("__iter__", None))
"""All else in an accessor is `accessors.computed`."""

GROUPS = _table(
    (f"{_REDUCTIONS} first last size idxmax idxmin unique describe ohlc", grouping.aggregated),
    ("agg aggregate", Entry(grouping.aggregated_by, grouping.read_functions)),
    ("transform", Entry(grouping.transformed, grouping.read_functions)),
    ("apply filter", Entry(grouping.applied, grouping.read_group_function)),
    ("value_counts", grouping.counted_values),
    ("cumsum cumprod cummin cummax cumcount ngroup", grouping.within_groups(AGGREGATION)),
    (
        "shift diff pct_change rank ffill bfill fillna nearest interpolate asfreq",
        grouping.within_groups(TRANSFORMATION),
    ),
    ("head tail sample get_group nlargest nsmallest", grouping.some_rows),
    ("nth", grouping.selector_made),
    ("resample", grouping.resampled),
    ("rolling expanding ewm", grouping.windowed),
    ("__getitem__", grouping.chosen),
    ("__iter__", grouping.each_group),
    ("pipe ndim dtype dtypes keys level exclusions __repr__", None),
)

WINDOW = GROUPS | _table(
    ("rank", grouping.aggregated), ("apply", Entry(grouping.aggregated_by, grouping.read_functions))
)

NTH_SELECTOR = _table(("__call__ __getitem__", grouping.some_rows))

FUNCTIONS = _table(
    ("concat", combining.concatenated),
    ("merge merge_asof merge_ordered", combining.joined_on_keys),
    ("to_datetime to_numeric to_timedelta cut qcut isna isnull notna notnull", computing.converted),
    ("unique", computing.distinct),
    ("value_counts", grouping.counted_values),
    ("array", combining.values_made),
    ("pivot pivot_table", reshaping.pivoted),
    ("crosstab", reshaping.crossed),
    ("melt", reshaping.melted),
    ("get_dummies", reshaping.dummies),
    ("json_normalize", reshaping.normalized),
    # `eval` finds its operands in the caller's frame, and then uses their operators or their `values`.
    ("eval col test show_versions set_eng_float_format", None),
    ("get_option set_option reset_option describe_option option_context", None),
)
