"""What the native code of each known package can reach. One that is not here can reach anything.

The longest name that fits a module counts. A package needs no entry if `binaries.py` can tell that it opens nothing.
"""

import functools
import sys
from typing import NamedTuple

from contrail.capture.probe import attached, is_within
from contrail.model.gaps import ANYWHERE, LOCAL_FILES

Scope = tuple[str, ...]

ACCOUNTED_FOR: Scope = ()
UNKNOWN: Scope = (ANYWHERE, LOCAL_FILES)
_BUCKETS = ("s3://", "gs://", "abfss://")
_FRAMEWORKS = frozenset({"airflow", "contrail", *sys.stdlib_module_names})


def _each(names: str, *scope: str) -> dict[str, Scope]:
    return dict.fromkeys(names.split(), scope)


SCOPES: dict[str, Scope] = {
    # Python and Airflow. A provider is a library like any other.
    **dict.fromkeys(_FRAMEWORKS, ACCOUNTED_FOR),
    **_each("airflow.providers", *UNKNOWN),
    # Those that a probe sees
    **_each("pandas polars _polars_runtime_32 _polars_runtime_64 _polars_runtime_compat pyarrow duckdb _duckdb"),
    **_each("psycopg psycopg_binary psycopg_c psycopg2 asyncpg MySQLdb sqlalchemy boto3 botocore s3transfer"),
    **_each("snowflake.connector"),
    # Those that compute, and leave their files and sockets to Python
    **_each("numpy scipy sklearn statsmodels numexpr bottleneck numba llvmlite threadpoolctl shapely arro3 rapidfuzz"),
    **_each("PIL matplotlib contourpy kiwisolver"),
    **_each("pydantic pydantic_core orjson ujson rapidjson jiter ormsgpack msgspec yaml regex re2 rpds jsonschema_rs"),
    **_each("google._upb google.protobuf google_crc32c crc32c cramjam zstandard brotli _brotli snappy isal"),
    **_each("cryptography _openssl OpenSSL bcrypt nacl argon2 _argon2_cffi_bindings Crypto Cryptodome"),
    **_each("mmh3 pyroaring cftime pendulum libcst openlineage_sql sqlglot sqlglotrs dbt_extractor uuid_utils"),
    **_each("greenlet gevent pycares psutil setproctitle watchfiles"),
    **_each("coverage debugpy _pydevd_bundle pydevd_tracing ddtrace hypothesis"),
    # Those that give lxml only text, or a file that Python has opened
    **_each("openpyxl et_xmlfile bs4 docx pptx"),
    # Files
    **_each("_dbm _gdbm dbm scipy.io._fast_matrix_market", LOCAL_FILES),
    **_each("h5py tables netCDF4 lxml cv2 safetensors python_calamine pyreadstat soundfile _soundfile", LOCAL_FILES),
    **_each("xgboost lightgbm catboost torch onnxruntime faiss lmdb plyvel pymupdf pypdfium2_raw", LOCAL_FILES),
    **_each("fastexcel", LOCAL_FILES),
    **_each("apsw", LOCAL_FILES, "sqlite://"),
    **_each("lance", LOCAL_FILES, *_BUCKETS),
    **_each("obstore rasterio tensorflow", LOCAL_FILES, *_BUCKETS, "http://", "https://"),
    # Clients
    **_each("cx_Oracle oracledb", "oracle://"),
    **_each("mariadb mysql _mysql_connector", "mysql://"),
    **_each("mssql_python pymssql", "mssql://"),
    **_each("ibm_db", "db2://"),
    **_each("teradatasql", "teradata://"),
    **_each("cassandra", "cassandra://"),
    **_each("awscrt", "s3://"),
    **_each("grpc pyodbc connectorx uvloop", ANYWHERE),
    **_each("pyarrow.flight pyarrow._flight _tkinter", *UNKNOWN),
}


class Library(NamedTuple):
    name: str
    scope: Scope


CTYPES = Library("ctypes", UNKNOWN)
CFFI = Library("cffi", UNKNOWN)
"""These two only call other native code, so the package that uses them is the subject."""


def package_of(module: str) -> str:
    """`_dbm` is a part of `dbm`."""
    return module.partition(".")[0].lstrip("_")


@functools.cache
def scope_of(module: str) -> Scope:
    """Of an installed module."""
    while module and module not in SCOPES:
        module = module.rpartition(".")[0]
    return SCOPES.get(module, UNKNOWN)


def is_probed(package: str) -> bool:
    return any(is_within(package, probe.native_packages) for probe in attached)


def calls_anything(module: str) -> bool:
    """Python and Airflow run what they are given, as `pickle` and a thread pool do, so they vouch for nothing."""
    return module.partition(".")[0] in _FRAMEWORKS and scope_of(module) == ACCOUNTED_FOR
