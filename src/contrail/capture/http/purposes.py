"""Tell from its address and the start of its body what a request is for.

A pattern is searched in a line such as `POST api.example:8080/v1/users/*/orders`, in which ids and tokens are `*`.
Most go by the path, since a service may be self-hosted or behind a gateway.
"""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

from contrail.model.gaps import ANYWHERE

Action = Literal["read", "write", "both"]

MAX_BODY_BYTES = 4_096
"""How much of a body is looked at."""


class Rule(NamedTuple):
    line: str
    body: str = ""
    """What the body must hold as well."""


class Service(NamedTuple):
    """One that works on other data than its requests and replies hold."""

    name: str
    rule: Rule
    scope: tuple[str, ...] = (ANYWHERE,)


def _host(pattern: str) -> str:
    return rf" (?:[^/]*\.)?(?:{pattern})(?::\d+)?/"


_SENDS = r"^(?:POST|PUT) .*"
_API_ROOT = r" [^/]+(?:/(?:api|rest|v?[\d.]+|-|actuator|monitor|system|internal|_cluster))*"

_LOGINS = (
    Rule(r"(?i)/(?:log[-_]?(?:in|out|on)|sign[-_]?(?:in|out)|authenticate|authorize)(?:\.\w+)?$"),
    Rule(r"(?i)/(?:(?:get|access|refresh|auth|api|csrf)[-_]?)?token(?:[-_/](?:auth|refresh))?$"),
    Rule(r"/oauth2?(?:/|$)|/\.well-known/(?:openid|jwks|oauth)|/auth/refresh$|/services/Soap/u/|/api/auth\.test$"),
    Rule(r"^POST ", r"\bgrant_type[\"=]"),
    Rule(r"(?i)^POST .*/(?:auth|authentication|sessions?|tokens)$", r"(?i)^\Z|password|secret|api_?key"),
    Rule(_host(r"login\.microsoftonline\.com|(?:oauth2|sts|iamcredentials)\.googleapis\.com")),
    Rule(_host(r"169\.254\.169\.254|169\.254\.170\.2|metadata\.google\.internal|vault\.azure\.net")),
)
_HEALTH_CHECKS = (
    Rule(r"(?i)^GET .*/_?(?:healthz|health[-_]?check|readyz|livez|liveness|readiness|ping|heartbeat)$"),
    Rule(rf"^GET{_API_ROOT}/_?(?:health|healthy|ready|live|alive|status|version)(?:/(?:live|ready))?$"),
    Rule(_host(r"hc-ping\.com|cronitor\.link|nosnch\.in")),
)
_NOTIFICATIONS = (
    Rule(_host(r"hooks\.slack\.com|webhook\.office\.com|chat\.googleapis\.com|hooks\.chime\.aws|ntfy\.sh")),
    Rule(_host(r"events(?:\.eu)?\.pagerduty\.com|oapi\.dingtalk\.com|api\.pushover\.net|alert\.victorops\.com")),
    Rule(_SENDS + _host(r"pagerduty\.com|opsgenie\.com|api\.resend\.com|api\.postmarkapp\.com")[1:]),
    Rule(r"/services/(?:T[A-Z\d]*|\*)/(?:B[A-Z\d]*|\*)/[^/]+$|/api/chat\.\w+$"),  # Slack
    Rule(_SENDS + r"(?:/webhookb2/|/IncomingWebhook/|/(?:chats|channels)/[^/]+/messages$)"),  # Teams and Discord
    Rule(_SENDS + r"/api(?:/v\d+)?/webhooks/\*/[^/]+"),  # Discord
    Rule(r"/(?:bot[^/]*|\*)/(?:send(?:Message|Photo)|getMe)$"),  # Telegram
    Rule(_SENDS + r"/v2/(?:change/)?enqueue$", r"routing_key"),  # PagerDuty
    Rule(_SENDS + r"/v2/alerts(?:/[^/]+/(?:close|acknowledge))?$"),  # Opsgenie and Alertmanager
    # SendGrid, Mailgun, Brevo, Microsoft's and Google's mail, and Twilio
    Rule(_SENDS + r"/(?:v3/mail/send|v3/[^/]+\.\w+/messages|v3/smtp/email|sendMail|messages/send|Messages\.json)$"),
    Rule(
        _SENDS + r"(?i:hook|slack|teams|discord|mattermost|notify|alert|/triggers/manual/)",
        r'^(?:\{|payload=)\s*"(?:text|content|blocks|embeds|attachments|channel|username|@type)"\s*:|AdaptiveCard',
    ),
)
_OPERATIONS = (
    Rule(r"/api/v[12]/(?:dags|dagRuns|importErrors)(?:/|$)"),  # Airflow, whose tasks report for themselves
    Rule(_SENDS + r"(?:/api/v1/lineage$|/metrics/job/|/api/\*/(?:envelope|store)$|:4318/v1/)"),
    Rule(_SENDS + _host(r"datadoghq\.(?:com|eu)|sentry\.io|newrelic\.com|honeycomb\.io")[1:]),
    Rule(_host(r"scarf\.sh")),
)
_WITHOUT_DATA = (*_LOGINS, *_HEALTH_CHECKS, *_NOTIFICATIONS, *_OPERATIONS)

_GOOGLE_CLOUD = (
    r"(?:[\w-]+-)?(?:aiplatform|batch|cloudbuild|cloudfunctions|composer|compute|container|dataflow|dataform|datafusion"
    r"|dataproc|firestore|pubsub|run|spanner|sqladmin|storagetransfer|workflowexecutions)\.googleapis\.com"
)
_SQL = r"(?is:select\s[^?]*\sfrom\s|insert\s+into\s|(?:create|drop|alter|truncate)\s+(?:table|view|or)\s)"
_SERVICES = (
    Service("Docker", Rule(r"/v1\.\d\d/(?:containers|exec|services|libpod)/|/containers/(?:create|\*/start)$")),
    Service("Kubernetes", Rule(r"/(?:api/v1|apis/[^/]+/v\w+)/namespaces/[^/]+/(?:pods|jobs|cronjobs|\w+applications)")),
    Service("Databricks", Rule(r"/api/[12]\.\d/(?:jobs|sql|pipelines|clusters|commands|dbfs|fs)(?:/|$)")),
    Service("Databricks", Rule(_host(r"databricks\.com|azuredatabricks\.net"))),
    Service("Livy", Rule(r"^POST .*/(?:batches|sessions)$", r'"(?:file|kind|className)"\s*:')),
    Service("Livy", Rule(r":8998/(?:batches|sessions)|/sessions/\*/statements|/batches/\*/(?:state|log)$")),
    Service("dbt Cloud", Rule(_host(r"getdbt\.com|dbt\.com") + r"|/api/v[23]/accounts/[^/]+/(?:jobs|runs)(?:/|$)")),
    Service("Airbyte", Rule(_host(r"airbyte\.(?:com|ai)") + r"|/v1/connections/(?:sync|reset)$|/v1/jobs/get$")),
    Service("Airbyte", Rule(r"^POST .*/v1/jobs$", r"connectionId")),
    Service("Fivetran", Rule(_host(r"fivetran\.com") + r"|/v1/connect(?:or|ion)s/[^/]+/(?:force|sync|resync)$")),
    Service("Jenkins", Rule(r"/job/[^/]+/build(?:WithParameters)?$")),
    Service("Spark", Rule(r"/v1/submissions/create$|/ws/v1/cluster/apps$")),
    Service("Flink", Rule(r"/jars/[^/]+/run$")),
    Service("Elasticsearch", Rule(r"/_reindex$")),
    Service("Snowflake", Rule(_host(r"snowflakecomputing\.com") + r"|/api/v2/statements|/queries/v1/query-request")),
    Service("BigQuery", Rule(_host(r"bigquery\w*\.googleapis\.com") + r"|/bigquery/v2/"), ("bigquery://", "gs://")),
    Service("Trino", Rule(r"^POST .*/v1/statement$|/v1/statement/(?:queued|executing)/")),
    Service(
        "a SQL database",
        Rule(r"^(?:POST |GET [^/]+/$)", rf'^\s*{_SQL}|"(?:sql|statement|stmt|query)"\s*:\s*"\s*{_SQL}'),
    ),
    Service("a SQL database", Rule(r":8123/$|/druid/(?:v2|indexer)|" + _host(r"clickhouse\.cloud"))),
    Service("HDFS", Rule(r"/webhdfs/v1/"), ("hdfs://",)),
    Service("S3", Rule(_host(r"s3(?:[.-](?!website)[\w-]+)*\.amazonaws\.com")), ("s3://",)),
    Service("AWS", Rule(r"^(?!\S+ [^/]*\.(?:execute-api|elb|compute|s3-website))\S+" + _host(r"amazonaws\.com"))),
    Service("Google Cloud Storage", Rule(_host(r"storage\.googleapis\.com")), ("gs://",)),
    Service("Google Cloud", Rule(_host(_GOOGLE_CLOUD) + r"|/v\w+/projects/[^/]+/(?:locations|regions)/")),
    Service("Azure Storage", Rule(_host(r"core\.windows\.net")), ("abfss://",)),
    Service("Azure", Rule(_host(r"management\.azure\.com|azuresynapse\.net|kusto\.windows\.net|batch\.azure\.com"))),
    Service(
        "a job runner", Rule(r"^POST .*[/:](?:jobs|runs?|run[-_]now|trigger|execute|executions|launch|refreshes)$")
    ),
)

_SEARCH = re.compile(
    r"[/:.](?:_?m?search|_count|_mget|scroll|query|find|filter|read|fetch|batchGet|runReport|search[-_A-Z]\w+"
    r"|(?:get|list)(?:[-_A-Z]\w+)|get)(?:\.json)?$"
)
_SEARCH_BODY = re.compile(r'\{\s*"(?:query|q|search|filters?)"\s*:')
_GRAPHQL_QUERY = re.compile(r'(?:"query"\s*:\s*"|^)(?:\s|\\[nrt])*(?:query\b|fragment\b|\{(?:\s|\\[nrt])*\w)')
_GRAPHQL_MUTATION = re.compile(r'(?:"|^|\}|\\n)\s*mutation\b')
_CONVERSION = re.compile(
    r"(?i)[/:](?:geocode|translate|predict|embeddings|completions|enrich|score|convert|lookup|match|classify|verify)\b"
)


def has_rules(line: str) -> bool:
    return bool(_rules_without_data(line) or _services(line))


def moves_no_data(line: str, body: str) -> bool:
    """As a login, a health check, a notification and telemetry do not."""
    return any(re.search(rule.body, body) for rule in _rules_without_data(line))


def service_behind(line: str, body: str) -> Service | None:
    return next((service for service in _services(line) if re.search(service.rule.body, body)), None)


@lru_cache(maxsize=1 << 10)
def _rules_without_data(line: str) -> list[Rule]:
    return [rule for rule in _WITHOUT_DATA if re.search(rule.line, line)]


@lru_cache(maxsize=1 << 10)
def _services(line: str) -> list[Service]:
    return [service for service in _SERVICES if re.search(service.rule.line, line)]


def action_of_post(line: str, body: str, *, has_long_reply: bool) -> Action:
    """For a POST that sent something and was answered with 200. It may only have asked a question."""
    if _GRAPHQL_MUTATION.search(body):
        return "write"
    if _CONVERSION.search(line):
        return "both"
    if _SEARCH.search(line) or _SEARCH_BODY.match(body) or _GRAPHQL_QUERY.search(body):
        is_only_a_question = len(body) < MAX_BODY_BYTES
        return "read" if is_only_a_question else "both"
    return "both" if has_long_reply or "graphql" in line else "write"
