"""What a chart's settings need of its dataset. Each type of chart has its own keys, but they share these forms."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from contrail.scan.sources.bi.uses import Use
from contrail.scan.sources.superset.datasets import Dataset
from contrail.sql.dialect import words

CHART_TYPES = words("""
    ag-grid-table area bar big_number big_number_total box_plot bubble bubble_v2 bullet cal_heatmap cartodiagram chord
    compare country_map deck_arc deck_contour deck_geojson deck_grid deck_heatmap deck_hex deck_multi deck_path
    deck_polygon deck_scatter deck_screengrid dist_bar dual_line echarts_area echarts_timeseries echarts_timeseries_bar
    echarts_timeseries_line echarts_timeseries_scatter echarts_timeseries_smooth echarts_timeseries_step funnel
    gantt_chart gauge_chart graph_chart handlebars heatmap heatmap_v2 histogram histogram_v2 horizon line mapbox
    mixed_timeseries paired_ttest para partition pie pivot_table pivot_table_v2 point_cluster_map pop_kpi radar rose
    sankey sankey_v2 sunburst sunburst_v2 table time_pivot time_table tree_chart treemap treemap_v2 waterfall word_cloud
    world_map
""")
"""Those that come with Superset. A plugin's may keep a column under any key."""

_COLUMN_KEYS = words("""
    all_columns all_columns_x all_columns_y col column columns cross_filter_column dimension end_time entity
    geohashCol geojson geom_column granularity_sqla groupby groupbyColumns groupbyRows js_columns latCol line_column
    lonCol lonlatCol order_by_cols parent series series_columns source source_category start_time target
    target_category tooltip_columns x_axis y_axis
""")
_METRIC_KEYS = words("""
    matrixify_columns matrixify_rows matrixify_topn_metric_columns matrixify_topn_metric_rows metric metric_2 metrics
    orderby percent_metrics secondary_metric series_limit_metric size sortMetric timeseries_limit_metric
    tooltip_metrics x y
""")
_EITHER_KEYS = words("granularity id map_label mapbox_label name point_radius tooltip_contents")
"""These may also hold a word that is neither."""
_SQL_KEYS = words("having where")
_ONLY_FOR_RAW_ROWS = words("all_columns order_by_cols")
_ONLY_FOR_GROUPS = words("groupby metrics percent_metrics timeseries_limit_metric")
_NOT_ITS_QUERY = words("""
    annotation_layers column_collection column_config conditional_formatting custom_params extra_form_data label_colors
    layer_configs queryFields standardizedFormData url_params
""")
_TABLES = ("table", "ag-grid-table", "handlebars")


def uses_of_chart(form: dict[str, Any], chart_type: str | None, dataset: Dataset) -> Iterator[Use]:
    yield dataset.rows.use
    if chart_type not in CHART_TYPES:
        yield dataset.rows.any_column()
    if chart_type in _TABLES:
        # A table keeps the settings of the mode that it is not in.
        is_raw = form.get("query_mode") == "raw" or ("query_mode" not in form and form.get("all_columns"))
        unused = _ONLY_FOR_GROUPS if is_raw else _ONLY_FOR_RAW_ROWS
        form = {key: value for key, value in form.items() if key not in unused}
    yield from uses_of_settings(form, dataset)

    content = dataset.content
    time_column = dataset.columns.get(str(form.get("granularity_sqla")))
    falls_back = form.get("granularity_sqla") and not (time_column and time_column.is_dttm)
    if content.main_dttm_col and (content.always_filter_main_dttm or falls_back):
        yield dataset.column(content.main_dttm_col)
    if content.currency_code_column:
        yield dataset.column(content.currency_code_column)


def uses_of_settings(value: object, dataset: Dataset, key: str = "") -> Iterator[Use]:
    if isinstance(value, list):
        for each in value:
            yield from uses_of_settings(each, dataset, key)
    elif isinstance(value, dict):
        yield from _of_object(value, dataset)
    elif isinstance(value, str) and value:
        yield from _of_text(value, dataset, key)


def _of_object(value: dict[str, Any], dataset: Dataset) -> Iterator[Use]:
    """An ad hoc column, metric or filter keeps what was last set in its other form, simple or SQL."""
    if value.get("sqlExpression") and value.get("expressionType") != "SIMPLE":
        sql = str(value["sqlExpression"])
        yield dataset.column(sql) if sql in dataset.columns else dataset.expression(sql)
    elif "subject" in value:
        is_metric = value.get("clause") == "HAVING" and str(value["subject"]) in dataset.metrics
        yield from uses_of_settings(value["subject"], dataset, "metric" if is_metric else "column")
    elif value.get("column_name"):
        yield dataset.column(str(value["column_name"]))
    elif value.get("metric_name"):
        yield dataset.metric(str(value["metric_name"]))
    elif value.get("type") == "metric":
        yield from uses_of_settings(value.get("value"), dataset, "metric")
    else:
        for key, each in value.items():
            if key not in _NOT_ITS_QUERY:
                # A mixed chart has each key again for its second query.
                yield from uses_of_settings(each, dataset, re.sub("_b$", "", key))


def _of_text(text: str, dataset: Dataset, key: str) -> Iterator[Use]:
    if key == "order_by_cols" and text.startswith("["):
        try:
            yield from uses_of_settings(msgspec.json.decode(text, type=list[Any])[:1], dataset, "column")
        except msgspec.DecodeError:
            yield dataset.rows.any_column()
    elif key in _SQL_KEYS:
        yield dataset.expression(text)
    elif key in _METRIC_KEYS and (text in dataset.metrics or text not in dataset.columns):
        yield dataset.metric(text)
    elif key in _COLUMN_KEYS | _METRIC_KEYS | _EITHER_KEYS and text in dataset.columns:
        yield dataset.column(text)
    elif key in _COLUMN_KEYS | _EITHER_KEYS and text in dataset.metrics:
        yield dataset.metric(text)
    elif key in _COLUMN_KEYS and text != "__timestamp":
        yield dataset.expression(text)  # Superset takes a name that its dataset lacks for SQL
