"""What a file's name says about it. Where the name leaves it open, `ledger/places.py` decides."""

import re

_NEVER_DATA = re.compile(
    r"""
      .*\.(?:py[ciw]?|so|jar|whl|ttf|otf|afm|nb[ci])       # programs, fonts, and what numba compiles
    | .*\.(?:pem|crt|cer|key|p8|p12|pfx|pub|jks|keytab|env) # keys
    | .*\.(?:lock|lck|pid)
    | \.env.* | \.[a-z]+rc | \.pgpass | \.my\.cnf | id_(?:rsa|ed25519|ecdsa) | known_hosts | kubeconfig
    | (?:.*[-_.])?(?:credentials|secrets?|service[-_]account|keyfile)\.(?:json|xml|ya?ml|toml|ini|cfg|conf|properties)
    | credentials | token\.json | client_secret.*\.json | (?:.*[-_])?key\.json
    | requirements.*\.txt | Pipfile | pyvenv\.cfg | \.gitignore | CACHEDIR\.TAG
    """,
    re.VERBOSE | re.IGNORECASE,
)
_IN_A_VIRTUALENV = re.compile(r"(?:python|pip)[-\d.]*|(?:de)?activate(?:\.\w+)?", re.IGNORECASE)
_JOBLIB_RESULT = re.compile(r"/[0-9a-f]{32}$")
_CODE_OR_SETTINGS = re.compile(
    r"""
      .*\.(?:sql|hql|sh|pth|j2|jinja2?|tmpl|ipynb|cfg|ini|conf|cnf|toml|ya?ml|properties)
    | (?:.*[-_.])?(?:config|settings)\.(?:json|xml)
    """,
    re.VERBOSE | re.IGNORECASE,
)
_TABLE = re.compile(r".*\.(?:[ct]sv|jsonl|ndjson|parquet|orc|avro|feather|xlsx?)(?:\.\w{2,4})?", re.IGNORECASE)
_ICEBERG_METADATA = re.compile(
    r"/metadata/(?:[^/]*\.metadata\.json|(?:snap-[^/]*|[^/]*-m\d+)\.avro|version-hint\.text)$"
)
_LOG = re.compile(r".*\.(?:log|out|err)(?:\.[\d-]+)?", re.IGNORECASE)


def is_never_data(path: str) -> bool:
    """Programs, credentials, locks and the like, wherever they lie.

    >>> [is_never_data(path) for path in ("/data/ca.pem", "/vault/secrets/db", "/data/dump.sql")]
    [True, True, False]
    """
    folder, _, name = path.rpartition("/")
    if _NEVER_DATA.fullmatch(name):
        return True
    if folder.endswith("/bin"):
        return bool(_IN_A_VIRTUALENV.fullmatch(name))
    if name == "output.pkl":
        return bool(_JOBLIB_RESULT.search(folder))
    return "/secrets/" in path and not is_table(path)


def may_be_code(path: str) -> bool:
    """Whether a file of this name is code or settings when it lies beside the code."""
    return bool(_CODE_OR_SETTINGS.fullmatch(_name(path)))


def is_table(path: str) -> bool:
    return bool(_TABLE.fullmatch(_name(path)))


def is_table_metadata(path: str) -> bool:
    """Iceberg reads these to write a table as much as to read it, so they say nothing of either."""
    return "/metadata/" in path and bool(_ICEBERG_METADATA.search(path))


def is_log(path: str) -> bool:
    return bool(_LOG.fullmatch(_name(path)))


def _name(path: str) -> str:
    return path.rpartition("/")[2]
