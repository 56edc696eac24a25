"""Stand-ins for well-known macros, for a project whose packages are not at hand.

Each gives SQL that uses the same columns as the real macro's. It is never run.
"""

from typing import Final

_EXPRESSIONS: Final = {
    "dbt": (
        "any_value(expression)",
        "array_append(array, new_element)",
        "array_concat(array_1, array_2)",
        "array_construct(inputs=[], data_type=none)",
        "bool_or(expression)",
        "cast(field, type)",
        "cast_bool_to_text(field)",
        "concat(fields)",
        "current_timestamp()",
        "date_trunc(datepart, date)",
        "dateadd(datepart, interval, from_date_or_timestamp)",
        "datediff(first_date, second_date, datepart)",
        "hash(field)",
        "last_day(date, datepart)",
        "length(expression)",
        "position(substring_text, string_text)",
        "replace(field, old_chars, new_chars)",
        "right(string_text, length_expression)",
        "safe_cast(field, type)",
        "split_part(string_text, delimiter_text, part_number)",
    ),
    "dbt_utils": (
        "generate_surrogate_key(field_list)",
        "get_url_host(field)",
        "get_url_path(field)",
        "get_url_parameter(field, url_parameter)",
        "safe_add(field_list)",
        "safe_divide(numerator, denominator)",
        "safe_subtract(field_list)",
        "surrogate_key(field_list)",
    ),
}
"""Each is one value that is made of its arguments."""
_NOT_SQL: Final = ("data_type", "datepart", "type", "url_parameter")
_TYPES: Final = ("bigint", "boolean", "float", "int", "numeric", "string", "timestamp")
_OTHERS: Final = {
    "dbt": {
        "string_literal(value)": "'{{ value }}'",
        **{f"type_{name}()": name for name in _TYPES},
    },
    "dbt_utils": {
        "group_by(n)": "group by {{ range(1, n + 1) | join(', ') }}",
        "star(from, relation_alias=false, except=[], prefix='', suffix='', quote_identifiers=true)": (
            "{% if prefix or suffix %}{{ star_with_other_names() }}"
            "{% else %}{{ relation_alias ~ '.' if relation_alias }}*"
            "{% if except %} except ({{ except | join(', ') }}){% endif %}{% endif %}"
        ),
    },
}


def _expression(signature: str) -> str:
    parameters = [each.partition("=")[0] for each in signature.partition("(")[2].rstrip(")").split(", ") if each]
    lists = (f"([{name}] if {name} is string or {name} is not iterable else {name})" for name in parameters)
    values = [text for name, text in zip(parameters, lists, strict=True) if name not in _NOT_SQL]
    return "coalesce({{ (" + " + ".join([*values, "['null']"]) + ") | join(', ') }})"


def _macros(package: str) -> dict[str, str]:
    bodies = {signature: _expression(signature) for signature in _EXPRESSIONS[package]} | _OTHERS[package]
    return {
        signature.partition("(")[0]: f"{{% macro {signature} %}}{body}{{% endmacro %}}"
        for signature, body in bodies.items()
    }


COMMON_MACROS: Final = {package: _macros(package) for package in _EXPRESSIONS}
