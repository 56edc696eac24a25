"""A made-up provider: operators, their extractors, and a hook to a database whose driver has no probe."""

import time
from types import SimpleNamespace
from unittest import mock

from airflow.providers.common.sql.hooks.sql import DbApiHook
from airflow.providers.openlineage.extractors import BaseExtractor, OperatorLineage
from airflow.providers.openlineage.sqlparser import DatabaseInfo
from airflow.sdk import BaseOperator, Variable
from openlineage.client.event_v2 import Dataset


class Writing(BaseOperator):
    def __init__(self, path, **kwargs):
        super().__init__(**kwargs)
        self.path = path

    def execute(self, context):
        with open(self.path, "w") as file:
            file.write("x")


class SelfDescribing(Writing):
    def get_openlineage_facets_on_complete(self, task_instance):
        return OperatorLineage(inputs=[Dataset("kafka://broker:9092", "from_method")])


class Announcing(Writing):
    def get_openlineage_facets_on_start(self):
        return OperatorLineage(outputs=[Dataset("kafka://broker:9092", "announced")])

    def get_openlineage_facets_on_complete(self, task_instance):
        has_written = task_instance.task_id == "announcing"
        return OperatorLineage(outputs=[] if has_written else [Dataset("kafka://broker:9092", "not_written")])


class Configured(Writing): ...


class Packaged(Writing): ...


class Broken(Writing): ...


class Hanging(SelfDescribing): ...


class Sloppy(Writing):
    def get_openlineage_facets_on_complete(self, task_instance):
        return OperatorLineage(inputs=[None, Dataset("kafka://broker:9092", "after_none")])


class Asking(BaseOperator):
    """Its lineage is cut off in the middle of a request to Airflow, and it then makes one of its own."""

    has_run = False

    def get_openlineage_facets_on_start(self):
        while not self.has_run:
            Variable.get("missing", default=None)

    def execute(self, context):
        self.has_run = True
        assert context["ti"].xcom_pull(task_ids="parts") == ["a", "b"]


class ConfiguredExtractor(BaseExtractor):
    @classmethod
    def get_operator_classnames(cls):
        return ["Configured", "Broken", "Hanging"]

    def _execute_extraction(self):
        return None

    def extract_on_complete(self, task_instance):
        if self.operator.task_type == "Broken":
            raise ValueError(f"no such key 'SECRET_IN_EXTRACTOR' of {'ANN'.title() * 2}")
        time.sleep(60 if self.operator.task_type == "Hanging" else 0)
        return OperatorLineage(inputs=[Dataset("kafka://broker:9092", "from_extractor")])


class PackagedExtractor(BaseExtractor):
    """Defines only `extract`, as older extractors do."""

    @classmethod
    def get_operator_classnames(cls):
        return ["Packaged"]

    def extract(self):
        return OperatorLineage(inputs=[Dataset("kafka://broker:9092", "from_entry_point")])


class SnowHook(DbApiHook):
    conn_name_attr, default_conn_name, conn_type = "snow_conn_id", "snow", "snowflake"

    def get_conn(self):
        cursor = SimpleNamespace(execute=lambda *_: None, close=lambda: None, rowcount=-1, description=None)
        return mock.Mock(cursor=lambda: cursor)

    def get_openlineage_database_info(self, connection):
        return DatabaseInfo(scheme="snowflake", authority="acme-prod", database="dwh")

    def get_openlineage_default_schema(self):
        return "raw"
