"""What is known about functions in any dialect, by their names in lower case."""

import re
from typing import Final

from contrail.sql.dialect import words

HASHES: Final = words(
    """md5 md5digest md5_digest md5_hex md5_binary md5_number_lower64 md5_number_upper64 md5numberlower64
    md5numberupper64 sha sha1 sha1digest sha1_hex sha1_binary sha2 sha2digest sha2_hex sha2_binary sha224 sha256 sha384
    sha512 hash hash_agg hashagg hashbytes hashtext checksum binary_checksum standard_hash standardhash ora_hash digest
    hmac hmac_md5 hmac_sha1 hmac_sha256 hmac_sha512 crypt crc32 farm_fingerprint farmfingerprint farmfingerprint64
    fnv_hash func_sha1 xxhash32 xxhash64 cityhash64 siphash64 siphash128 halfmd5 murmur3 murmur3_32_hash murmurhash3_32
    murmurhash3_64 murmurhash3_128 blake3 mask mask_hash"""
)
COUNTS: Final = words(
    """count count_big countif count_if approxdistinct approx_distinct approx_count_distinct uniq uniqexact
    uniqcombined uniqcombined64 uniqhll12 uniqtheta uniqupto hll"""
)
AGGREGATES: Final = COUNTS | words(
    """string_agg listagg group_concat wm_concat json_agg jsonb_agg json_object_agg jsonb_object_agg json_arrayagg
    json_objectagg json_group_array json_group_object jsonarrayagg jsonobjectagg xmlagg map_agg multimap_agg map_union
    histogram collect collect_list collect_set every total product list mean arbitrary geometric_mean stdev stdevp var
    varp std bit_and bit_or bit_xor percentile percentile_approx mode stats_mode checksum_agg hash_agg groupconcat"""
)
ORDERED_SET_AGGREGATES: Final = ("percentile", "approx_percentile", "mode", "median", "rank", "dense", "cume")
"""By the start of their names: those whose value comes from their WITHIN GROUP ordering."""

TAKES_DATE_PART: Final = words(
    """dateadd datediff datediff_big datepart datename date_part date_diff date_add date_sub date_trunc datetrunc
    date_bucket timeadd timediff timestampadd timestampdiff timestamp_diff timestamp_trunc datetime_diff
    datetime_trunc time_diff time_trunc last_day lastday tsordsadd tsordsdiff timestamptrunc datetimediff
    datetimetrunc timetrunc extract"""
)
DATE_PARTS: Final = words(
    """year quarter month week day hour minute second millisecond microsecond nanosecond isoweek isoyear iso_week
    dayofweek dayofyear weekday dow doy epoch yy yyyy qq mm dd wk ww dw dy hh mi ss ms years months weeks days hours
    minutes seconds d m n q s y"""
)

METHODS: Final = words("value query nodes exist tostring getlevel getancestor stdistance stastext starea")
"""Of XML, hierarchy and spatial columns, as in `doc.nodes('/item')`."""

FILE_READERS: Final = words(
    """read_parquet parquet_scan read_csv read_csv_auto read_json read_json_auto read_ndjson read_ndjson_auto
    read_json_objects read_text read_blob read_xlsx read_avro st_read delta_scan iceberg_scan read_files cloud_files
    file url s3 gcs hdfs deltalake iceberg"""
)
LOOKUPS_WITHOUT_COLUMN: Final = words("dicthas dictisin dictgethierarchy dictgetchildren dictgetdescendants")
REMOTE_READERS: Final = words(
    """openquery openrowset opendatasource dblink external_query postgres_scan postgres_query mysql_query sqlite_scan
    remote remotesecure cluster mysql postgresql jdbc odbc merge query query_table result_scan"""
)
"""Each is a gap, unless the dialect has it among its `naming_calls`."""

_JSON_TREE: Final = ("key", "value", "type", "atom", "id", "parent", "fullkey", "path")
TABLE_FUNCTION_COLUMNS: Final[dict[str, tuple[str, ...]]] = {
    "flatten": ("seq", "key", "path", "index", "value", "this"),
    "split_to_table": ("seq", "index", "value"),
    "strtok_split_to_table": ("seq", "index", "value"),
    "string_split": ("value", "ordinal"),
    "openjson": ("key", "value", "type"),
    "json_tree": _JSON_TREE,
    "json_each": ("key", "value"),
    "json_each_text": ("key", "value"),
    "jsonb_each": ("key", "value"),
    "jsonb_each_text": ("key", "value"),
    "each": ("key", "value"),
    "json_array_elements": ("value",),
    "json_array_elements_text": ("value",),
    "jsonb_array_elements": ("value",),
    "jsonb_array_elements_text": ("value",),
    "explode": ("col",),
    "explode_outer": ("col",),
    "posexplode": ("pos", "col"),
    "posexplode_outer": ("pos", "col"),
    "variant_explode": ("pos", "key", "value"),
    "table": ("column_value",),
    "numbers": ("number",),
    "generator": (),
}
ADDED_COLUMNS: Final[dict[str, tuple[str, ...]]] = {
    "appends": ("_CHANGE_TYPE", "_CHANGE_TIMESTAMP"),
    "changes": ("_CHANGE_TYPE", "_CHANGE_TIMESTAMP", "_CHANGE_IS_FOR_UPDATE"),
    "gap_fill": (),
    "range_sessionize": ("session_range",),
    "external_object_transform": ("signed_url",),
}
"""All that these add to the columns of the table that they are given."""
PLAIN_ARRAYS: Final = words(
    """split generate_series generate_array generate_date_array generate_timestamp_array regexp_extract_all
    string_to_array regexp_split json_extract_array json_query_array json_value_array json_extract_string_array"""
)
"""The functions whose arrays hold no structs."""
SINGLE_COLUMN_FUNCTIONS: Final = words(
    """unnest generate_series exploding_generate_series range generate_subscripts regexp_split_to_table
    string_to_table regexp_matches json_object_keys jsonb_object_keys jsonb_path_query"""
)
"""Their one column takes the name of their alias."""

_BUILT_IN_PREFIXES: Final = tuple(
    words(
        """pg_ json_ jsonb_ array_ regexp_ st_ string_ xml quote_ txid_ inet_ ts_ bit_ system$ duckdb_ pragma_ sqlite_
        dbms_ utl_ approx_ gen_random uuid_ justify_ epoch"""
    )
)
SHARED_PREFIXES: Final = tuple(
    words("list_ map_ struct_ to_ try_ date_ time_ timestamp_ make_ str_ current_ has_ sys_ error_ object_")
)
"""Of many built-in scalar functions, but also of users' own, such as `list_orders`."""
_BUILT_IN: Final = (
    HASHES
    | AGGREGATES
    | TAKES_DATE_PART
    | FILE_READERS
    | SINGLE_COLUMN_FUNCTIONS
    | frozenset(TABLE_FUNCTION_COLUMNS)
    | words(
        """now age version nextval currval setval lastval set_config clock_timestamp statement_timestamp
        transaction_timestamp timeofday timezone row_to_json row format format_type btrim octet_length cardinality
        isfinite isnumeric isdate num_nonnulls num_nulls obj_description col_description daterange tsrange tstzrange
        int4range int8range numrange plainto_tsquery setweight similarity unaccent convert_from convert_to sleep
        datetime julianday strftime unixepoch printf typeof changes total_changes last_insert_rowid last_insert_id
        randomblob zeroblob likelihood glob database found_rows row_count getdate getutcdate sysdatetime sysutcdatetime
        scope_identity newid db_name quotename patindex choose sysdate trunc nvl ifnull field find_in_set values
        unix_timestamp from_unixtime weekday all any some get get_path named_struct from_json tuple lnnvl
        table nodes variant_explode inline stack json_tuple model_function infer_schema getvariable numbers_mt
        zeros zeros_mt generaterandom input aclexplode skeys svals acldefault
        fn_listextendedproperty fn_my_permissions"""
    )
)


_COMBINATOR: Final = re.compile(r"(.+?)_?(if|array|distinct|foreach|merge|ordefault|ornull|simplestate|state)")


def split_combinators(name: str) -> tuple[str, set[str]]:
    """The aggregate that one such as ClickHouse's `sumIfState` is built on, and the suffixes that change it."""
    suffixes = set()
    while match := _COMBINATOR.fullmatch(name):
        name = match[1]
        suffixes.add(match[2])
    return name, suffixes


def is_built_in(name: str) -> bool:
    """For a function that sqlglot does not know."""
    return name in _BUILT_IN or name.startswith(_BUILT_IN_PREFIXES)
