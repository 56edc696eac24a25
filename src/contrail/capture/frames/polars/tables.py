"""Which rule each function of polars has. Any other gives a result of unknown origin."""

from typing import Any

from contrail.capture.frames import conversions, operations
from contrail.capture.frames.entries import Entry, table_of
from contrail.capture.frames.operations import counted_rows, shown, without_effect
from contrail.capture.frames.polars import eager, plans, steps
from contrail.capture.frames.polars import expressions as rules
from contrail.capture.frames.traces import (
    AGGREGATION,
    COUNT,
    FILTER,
    GROUP_BY,
    HASH,
    SORT,
    TRANSFORMATION,
    WINDOW,
)

Rules = dict[str, rules.Rule | None]
"""None leaves a function as it is: it only chooses columns, or works through others that are here."""


def _rules(*rows: tuple[str, rules.Rule | None]) -> Rules:
    return {name: rule for names, rule in rows for name in names.split()}


def _special(names: str, prefix: str = "") -> str:
    return " ".join(f"__{prefix}{name}__" for name in names.split())


def _each(pattern: str, names: str) -> str:
    return " ".join(pattern.format(name) for name in names.split())


_BINARY = "add sub mul truediv floordiv mod pow and or xor"
_COMPARISONS = "eq ne lt le gt ge"
_ROLLING = "min max mean median sum std var quantile rank"

EXPRESSION = _rules(
    (_special(f"{_BINARY} {_COMPARISONS} abs neg pos invert"), rules.computed),
    (_special(_BINARY, "r"), rules.reflected),
    (f"{_COMPARISONS} add sub mul truediv floordiv truncdiv mod pow and_ or_ xor not_ neg abs", rules.computed),
    ("eq_missing ne_missing is_between is_close is_in is_finite is_infinite is_nan is_not_nan", rules.computed),
    ("is_null is_not_null is_duplicated is_unique is_first_distinct is_last_distinct", rules.computed),
    ("sin cos tan cot sinh cosh tanh arcsin arccos arctan arcsinh arccosh arctanh degrees radians", rules.computed),
    ("exp log log10 log1p x_log_y sqrt cbrt erf erfc sign ceil floor round round_sig_figs truncate", rules.computed),
    (
        _each("bitwise_{}", "count_ones count_zeros leading_ones leading_zeros trailing_ones trailing_zeros"),
        rules.computed,
    ),
    ("cast to_physical reinterpret shrink_dtype clip cut qcut bin_intervals bin_quantiles bin_ranks", rules.computed),
    ("fill_null fill_nan forward_fill backward_fill interpolate replace repeat_by reshape", rules.computed),
    ("shift diff pct_change peak_max peak_min rle_id arg_sort search_sorted extend_constant", rules.computed),
    ("__array_ufunc__", rules.ufunc),
    ("hash", rules.made(HASH)),
    ("sum mean median min max nan_min nan_max std var quantile approx_quantile product skew", rules.aggregated),
    ("kurtosis entropy dot first last item implode all any has_nulls is_sorted arg_min arg_max", rules.aggregated),
    ("index_of bitwise_and bitwise_or bitwise_xor", rules.aggregated),
    ("count n_unique approx_n_unique null_count", rules.reduced(COUNT)),
    ("len is_empty lower_bound upper_bound", rules.length),
    ("cum_sum cum_prod cum_min cum_max cumulative_eval rank ewm_mean ewm_std ewm_var ewm_sum", rules.made(AGGREGATION)),
    (_each("rolling_{}", f"{_ROLLING} skew kurtosis"), rules.made(AGGREGATION)),
    ("cum_count", rules.made(COUNT)),
    (_each("rolling_{}_by", _ROLLING) + " rolling ewm_mean_by ewm_sum_by", rules.keyed(WINDOW, AGGREGATION)),
    ("interpolate_by", rules.keyed(WINDOW, TRANSFORMATION)),
    ("min_by max_by", rules.keyed(SORT, AGGREGATION)),
    ("top_k_by bottom_k_by", rules.keyed(SORT)),
    ("sort_by", rules.sorted_by),
    ("over", rules.over),
    ("alias", rules.aliased),
    ("rechunk set_sorted inspect reverse shuffle", rules.same),
    ("head tail limit slice sample gather gather_every get", rules.picked),
    ("filter where", rules.filtered),
    ("drop_nulls drop_nans", rules.by_itself(FILTER)),
    ("sort top_k bottom_k", rules.by_itself(SORT)),
    ("unique", rules.by_itself(GROUP_BY)),
    ("explode flatten arg_true", rules.by_itself(FILTER, TRANSFORMATION)),
    ("mode value_counts unique_counts arg_unique rle hist", rules.by_itself(GROUP_BY, AGGREGATION)),
    ("append", rules.appended),
    ("replace_strict", rules.looked_up),
    ("map_elements map_batches rolling_map", rules.mapped),
    ("pipe exclude meta deserialize from_json", None),
)

_IN_LISTS = _rules(
    ("explode", rules.by_itself(FILTER, TRANSFORMATION)),
    ("get first last head tail slice gather gather_every to_struct", rules.some_items),
)
NAMESPACES: dict[str, Rules] = {
    **{name: {} for name in ("dt", "cat", "bin", "ext", "map")},
    "list": _IN_LISTS,
    "arr": _IN_LISTS,
    "str": _IN_LISTS | _rules(("join concat", rules.aggregated)),
    "struct": _rules(
        ("field unnest", rules.fields_of),
        ("with_fields", rules.with_fields),
        ("rename_fields", rules.with_field_names),
    ),
    "name": _rules(
        ("keep", rules.same),
        ("prefix", rules.renamed(lambda name, prefix: prefix + name)),
        ("suffix", rules.renamed(lambda name, suffix: name + suffix)),
        ("strip_prefix", rules.renamed(str.removeprefix)),
        ("strip_suffix", rules.renamed(str.removesuffix)),
        ("to_lowercase", rules.renamed(str.lower)),
        ("to_uppercase", rules.renamed(str.upper)),
        ("map", rules.renamed(lambda name, renaming: renaming.given_to(name))),
        ("replace", rules.unknown_names),
    ),
}
"""Any other function of these computes a value of its operands."""

BRANCHES = _rules(("when", rules.next_when), ("then otherwise", rules.then))

EXPRESSION_FUNCTIONS = _rules(
    ("lit", rules.literal),
    ("len", rules.constant("len")),
    ("element", rules.constant("")),
    ("row_index", rules.constant("index")),
    ("field", rules.own_field),
    ("when", rules.when),
    ("struct", rules.struct),
    (_each("{}_horizontal", "all any sum mean min max"), rules.across),
    ("coalesce concat_str format", rules.across),
    ("concat_list concat_arr list", rules.listed),
    ("date time datetime duration date_diff business_day_count from_epoch arctan2 arg_sort_by", rules.across),
    ("int_range arange linear_space date_range time_range datetime_range repeat ones zeros arg_where", rules.across),
    ("int_ranges linear_spaces date_ranges time_ranges datetime_ranges", rules.across),
    ("corr cov rolling_corr rolling_cov", rules.aggregated),
    ("fold reduce", rules.folded),
    ("map_batches map_groups cum_fold cum_reduce cum_sum_horizontal pipe_with_dtype", rules.not_known),
)


def _step(rule: steps.Rule) -> Entry:
    return Entry(plans.stepped, plans.noting(rule))


_DESCRIBE = "columns dtypes schema collect_schema width flags dtype name __contains__"

_ANY_FRAME = table_of(
    ("lazy clone cache rechunk shrink_to_fit set_sorted inspect reverse __copy__ __deepcopy__", _step(steps.same)),
    ("select select_seq", _step(steps.selected)),
    ("with_columns with_columns_seq", _step(steps.with_columns)),
    ("drop", _step(steps.dropped)),
    ("rename", _step(steps.renamed)),
    ("cast", _step(steps.cast)),
    ("fill_null fill_nan interpolate shift", _step(steps.each_column(TRANSFORMATION))),
    ("sum mean median min max std var quantile product", _step(steps.each_column(AGGREGATION))),
    ("count null_count approx_n_unique", _step(steps.each_column(COUNT))),
    ("with_row_index", _step(steps.with_row_index)),
    ("explode", _step(steps.exploded)),
    ("unnest", _step(steps.unnested)),
    ("head tail limit slice sample gather gather_every first last clear", _step(steps.picked)),
    ("filter remove", _step(steps.filtered)),
    ("sort", _step(steps.ordered)),
    ("top_k bottom_k", _step(steps.topmost)),
    ("unique", _step(steps.by_subset(GROUP_BY))),
    ("drop_nulls drop_nans", _step(steps.by_subset(FILTER))),
    ("group_by", _step(steps.grouped)),
    ("group_by_dynamic rolling", _step(steps.grouped_by_time)),
    ("unpivot", _step(steps.unpivoted)),
    ("pivot", _step(steps.pivoted)),
    ("join", _step(steps.join)),
    ("join_asof", _step(steps.join_asof)),
    ("join_where", _step(steps.join_where)),
    ("update", _step(steps.updated)),
    ("merge_sorted", _step(steps.merged_sorted)),
    (f"{_DESCRIBE} pipe sql deserialize", None),
)

LAZY = _ANY_FRAME | table_of(
    ("collect", _step(steps.same)),
    ("__getitem__", _step(steps.picked)),
    ("explain show_graph __repr__ __str__", without_effect),
    ("__init__", eager.lazy_frame_made),
)

_ANY_VALUES = table_of(
    ("to_arrow to_pandas to_numpy __array__", conversions.converted),
    ("__len__ shape height", counted_rows),
    ("__repr__ __str__", shown),
    ("estimated_size n_chunks chunk_lengths", without_effect),
    ("__setitem__", operations.not_followed_in_place),
)

EAGER = (_ANY_FRAME | _ANY_VALUES) | table_of(
    ("__init__", eager.frame_made),
    ("vstack extend hstack", _step(steps.with_other)),
    ("__getitem__ item", eager.item),
    ("get_column get_columns to_series to_dict", eager.taken),
    ("__iter__ iter_columns iter_slices", eager.taken_in_turn),
    ("partition_by", eager.partitioned),
    (_each("{}_horizontal", "sum mean min max") + " is_duplicated is_unique", eager.across(TRANSFORMATION)),
    ("hash_rows", eager.across(HASH)),
    ("n_unique", eager.across(COUNT)),
    ("to_struct", eager.as_struct),
    ("to_dummies", eager.dummies),
    (_special(f"{_BINARY} {_COMPARISONS} radd rmul"), eager.cell_by_cell),
    ("drop_in_place", Entry(eager.column_dropped, eager.note_table, operations.not_followed_in_place)),
    ("insert_column replace_column", Entry(eager.column_set, eager.note_table)),
    ("__setitem__", Entry(eager.cell_set, None, operations.not_followed_in_place)),
    ("is_empty", counted_rows),
    ("show glimpse", without_effect),
    ("map_columns", None),
)

GROUPS = table_of(
    ("agg", _step(steps.aggregated)),
    ("having", _step(steps.having)),
    ("head tail", _step(steps.ends_of_groups)),
    ("__iter__", eager.each_group),
    ("map_groups", Entry(eager.groups_mapped, eager.trace_groups)),
    ("all len count first last max mean median min n_unique quantile sum", None),
)


def for_series(table: Rules) -> dict[str, Any]:
    return {name: rule and Entry(eager.as_expression, eager.noting_for_series(rule)) for name, rule in table.items()}


SERIES = {
    **for_series(EXPRESSION),
    **for_series(
        _rules(
            ("rename alias clone shrink_to_fit __copy__ __deepcopy__", rules.same),
            ("__getitem__ clear new_from_index", rules.picked),
            ("extend", rules.appended),
            ("zip_with", rules.chosen_by("mask")),
            ("set", rules.chosen_by("filter")),
            ("scatter", rules.chosen_by("indices")),
        )
    ),
    **_ANY_VALUES,
    **table_of(
        ("__init__", eager.series_made),
        ("to_frame", conversions.converted),
        ("to_dummies", eager.spread),
        ("value_counts", eager.counted_values),
        (" ".join(NAMESPACES), eager.namespace),
        ("columns dtype flags name pipe sql", None),
    ),
}

FUNCTIONS = table_of(
    ("from_pandas from_arrow from_dataframe from_dict from_numpy", eager.frame_made),
    ("collect_all", plans.collected_all),
    ("align_frames collect_all_async merge_sorted from_dicts from_records json_normalize", plans.not_followed),
    ("scan_pyarrow_dataset scan_arrow_c_stream", plans.not_followed),
)
