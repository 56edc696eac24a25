"""A dbt project with one of each thing that a scan must understand, and the tables that it starts from."""

import json
from types import SimpleNamespace

import yaml

from contrail.scan.scanning import Context

NOTHING_KNOWN = Context(SimpleNamespace(ask=lambda question, **_: {"tables": {}, "is_empty": True}))

LANDING = """
CREATE SCHEMA landing;
CREATE TABLE landing.orders (id int, customer_id int, amount numeric, status text, ordered_at timestamp);
CREATE TABLE landing."People" (id int, email text, country text, updated_at timestamp);
CREATE TABLE landing.loads (model text, orders bigint);
INSERT INTO landing.orders VALUES (1, 1, 950, 'paid', now());
INSERT INTO landing."People" VALUES (1, 'LEAK_ROW', 'no', now());
"""

PROFILES = """
shop:
  target: "{{ env_var('SHOP_TARGET', 'prod') }}"
  outputs:
    prod: &prod
      type: postgres
      host: "{{ env_var('SHOP_HOST') }}"
      port: "{{ env_var('SHOP_PORT') | as_number }}"
      dbname: "{{ env_var('SHOP_DATABASE') }}"
      user: tester
      password: "{{ env_var('DBT_ENV_SECRET_PASSWORD') }}"
      schema: mart
    dev: {<<: *prod, host: laptop, schema: mine}
"""

FILES = {
    "profiles.yml": PROFILES,
    "dbt_project.yml": """
name: shop
profile: shop
flags: {send_anonymous_usage_stats: false}
vars: {paid: LEAK_VARIABLE, kinds: [paid, open]}
on-run-end: ["{% for each in schemas %}GRANT USAGE ON SCHEMA {{ each }} TO tester;{% endfor %}"]
models:
  shop:
    +materialized: table
    staging: {+materialized: view, +schema: staging, +tags: [staging]}
""",
    "macros/cents.sql": """
{% macro units(column) %}{{ return(adapter.dispatch('units')(column)) }}{% endmacro %}
{% macro default__units(column) %}0{% endmacro %}
{% macro postgres__units(column) %}({{ column }} / 100)::{{ dbt.type_numeric() }}{% endmacro %}
""",
    "seeds/countries.csv": "code,Name\nno,LEAK_SEED\n",
    "models/staging/stg_orders.sql": """
select id, customer_id, {{ units('amount') }} as amount, status, ordered_at
from {{ source('landing', 'orders') }} where status <> '{{ var("paid") }}'
""",
    "models/staging/stg_people.sql": "select * from {{ source('landing', 'people') }}",
    "models/priced.sql": """
{{ config(materialized='ephemeral') }}
with all_orders as (select * from {{ ref('stg_orders') }})
select id, customer_id, amount * 2 as gross, ordered_at from all_orders -- the last line
""",
    "models/sales.sql": """
{{ config(materialized='incremental', alias='fact_sales', unique_key='id',
          post_hook="insert into landing.loads (model, orders) select 'sales', count(id) from {{ this }}") }}
select * from {{ ref('priced') }}
{% if is_incremental() %} where ordered_at > (select max(ordered_at) from {{ this }}) {% endif %}
""",
    "models/by_status.sql": """
select {% for kind in var('kinds') %} sum(case when status = '{{ kind }}' then amount end) as {{ kind }}_amount,
{% endfor %} '{{ invocation_id }}' as run from {{ ref('stg_orders') }}
""",
    "models/pivoted.sql": """
{% set found = run_query('select distinct status from ' ~ source('landing', 'orders')) %}
select {% for row in found or [] %} count(id) as n_{{ loop.index }}, {% endfor %} max(id) as last_id
from {{ ref('stg_orders') }}
""",
    "models/contacts_v1.sql": "select email from {{ ref('stg_people') }}",
    "models/contacts_v2.sql": """
select p.email as address, c."Name" as country from {{ ref('stg_people') }} p
join {{ ref('countries') }} c on c.code = p.country
""",
    "models/mailing.sql": """
select address from {{ ref('contacts') }} union all select email from {{ ref('contacts', v=1) }}
""",
    "snapshots/history.sql": """
{% snapshot history %}
{{ config(unique_key='id', strategy='timestamp', updated_at='updated_at') }}
select id, country, updated_at from {{ ref('stg_people') }}
{% endsnapshot %}
""",
    "tests/no_negative_sales.sql": "select id from {{ ref('sales') }} where gross < 0",
    "models/schema.yml": """
groups:
  - {name: finance, owner: {name: Finance}}
sources:
  - name: landing
    config: {meta: {owner: crm}}
    tables:
      - name: orders
        columns: [{name: id, data_tests: [unique]}]
      - name: people
        identifier: People
        quoting: {identifier: true}
        description: All who have signed up.
        columns: [{name: EMAIL, description: Where to write., config: {tags: [pii]}}]
models:
  - name: sales
    description: One row for each order.
    config: {group: finance, tags: [gold]}
    columns:
      - name: id
        data_tests: [not_null, {relationships: {arguments: {to: "ref('stg_orders')", field: id}}}]
  - name: contacts
    latest_version: 2
    versions: [{v: 1}, {v: 2}]
exposures:
  - name: revenue
    type: dashboard
    url: https://bi.example.com/7
    owner: {email: cfo@example.com}
    depends_on: ["ref('sales')"]
""",
}


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def entry(name, code=None, *parents, kind="model", quote='"', database="wh", **fields):
    """A node as a manifest has it. One without code is a table of the source `raw`."""
    schema = "mart" if code else "raw"
    parts = filter(None, [database, schema, name])
    found = {
        "name": name,
        "package_name": "p",
        "database": database,
        "schema": schema,
        "relation_name": ".".join(f"{quote}{part}{quote}" for part in parts),
        "depends_on": {"nodes": list(parents)},
    }
    if code is None:
        return found | {"unique_id": f"source.p.raw.{name}", "resource_type": "source", "source_name": "raw"} | fields
    own = {
        "unique_id": f"{kind}.p.{name}",
        "resource_type": kind,
        "raw_code": code,
        "config": {"materialized": "table"},
    }
    return found | own | fields


def write_project(folder, entries, output, catalog=None):
    """`output` is the profile's one target. `catalog` has the columns of some of the entries, by their names."""
    metadata = {"dbt_schema_version": "manifest/v12.json", "adapter_type": output["type"], "project_name": "p"}
    manifest = {"metadata": metadata, "nodes": {}, "sources": {}}
    tables = {}
    for each in entries:
        manifest["sources" if each["resource_type"] == "source" else "nodes"][each["unique_id"]] = each
        if each["name"] in (catalog or {}):
            columns = {name: {"name": name, "index": at} for at, name in enumerate(catalog[each["name"]])}
            tables[each["unique_id"]] = {"metadata": {"name": each["name"]}, "columns": columns}
    files = {
        "dbt_project.yml": "name: p\nprofile: p\n",
        "profiles.yml": yaml.dump({"p": {"target": "prod", "outputs": {"prod": output}}}),
        "target/manifest.json": json.dumps(manifest, indent=1),
    }
    return write_files(folder, files | ({"target/catalog.json": json.dumps({"nodes": tables})} if catalog else {}))
