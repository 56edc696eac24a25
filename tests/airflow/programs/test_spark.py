"""What is added to a submit. tests/platform runs the real Spark."""

import shlex

import pytest

from contrail.airflow import spark_conf
from contrail.airflow.programs import spark
from contrail.airflow.programs.launch import Launch
from contrail.airflow.programs.spark_submit import Submit
from contrail.shell.programs import SPARK_LISTENER

PACKAGE = f"io.openlineage:openlineage-spark_2.12:{spark.LISTENER_VERSION}"


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in ("jars/spark-core_2.12-3.5.1.jar", "bin/spark-submit", "conf/spark-defaults.conf", "listener.jar"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch(0o755)
    monkeypatch.setenv("AIRFLOW__CONTRAIL__SPARK_LISTENER", "true")
    return tmp_path


@pytest.fixture
def submit(home, task):
    """The launch that comes of a command's options, with the properties then in effect."""

    def submit(options="", conf=None, task=task, **variables):
        given = [word for key, value in (conf or {}).items() for word in ("--conf", f"{key}={value}")]
        words = ["spark-submit", *given, *shlex.split(options), "job.py", "--conf", "an=argument"]
        environment = {"PATH": str(home / "bin"), "HOME": str(home), **variables}
        launch = spark.equip(Launch(words, environment, str(home)), task)
        assert launch is None or launch.words[-3:] == words[-3:]
        return launch, launch and Submit(launch).properties

    return submit


def test_the_setting_gives_a_submit_its_listener_parent_and_transport(submit):
    launch, properties = submit("--master yarn --verbose --name arrow-spark")
    assert properties == {
        "spark.app.name": "arrow-spark",
        "spark.extraListeners": SPARK_LISTENER,
        "spark.jars.packages": PACKAGE,
        "spark.openlineage.namespace": "prod",
        "spark.openlineage.appName": "sales.load.spark",
        "spark.openlineage.parentJobNamespace": "prod",
        "spark.openlineage.parentJobName": "sales.load",
        "spark.openlineage.parentRunId": "task-run",
        "spark.openlineage.rootParentJobNamespace": "prod",
        "spark.openlineage.rootParentJobName": "sales",
        "spark.openlineage.rootParentRunId": "dag-run",
        "spark.openlineage.transport.type": "file",
        "spark.openlineage.transport.location": "/inbox/1.jsonl",
    }
    assert (launch.inbox, launch.is_watched) == ("/inbox/1.jsonl", False)


@pytest.mark.parametrize(
    ("command", "has_python_driver", "gap_kind"),
    [
        ("spark-submit job.py", True, None),
        ("spark-submit --class Main job.jar job.py", False, "program"),
        ("spark-submit --deploy-mode cluster job.py", False, "elsewhere"),
        ("spark-sql -f job.sql", False, None),
    ],
)
def test_an_applications_own_code_is_watched_or_a_gap(home, task, monkeypatch, command, has_python_driver, gap_kind):
    monkeypatch.setenv("AIRFLOW__CONTRAIL__URL", "http://127.0.0.1:1")
    launch = spark.equip(Launch(command.split(), {"SPARK_HOME": str(home), "HOME": str(home)}, str(home)), task)
    assert (launch.has_python_driver, launch.gap and launch.gap.kind) == (has_python_driver, gap_kind)


def test_the_helper_does_for_one_submit_what_the_setting_does_for_all(submit, home, monkeypatch):
    (home / "conf/spark-defaults.conf").write_text("spark.extraListeners acme.Metrics")
    _, by_setting = submit(conf={"a": "b"})
    monkeypatch.delenv("AIRFLOW__CONTRAIL__SPARK_LISTENER")
    assert submit() == (None, None)
    assert submit(conf=spark_conf({"a": "b"}))[1] == by_setting | {"spark.contrail.listenerJar": "default"}
    assert submit(conf=spark_conf(jar="listener.jar"))[1]["spark.jars"] == "listener.jar"


def test_the_helper_adds_nothing_where_contrail_is_off(monkeypatch):
    monkeypatch.setenv("AIRFLOW__CONTRAIL__DISABLED", "true")
    assert spark_conf({"a": "b"}) == {"a": "b"}


def test_a_task_that_is_left_out_does_not_load_the_helpers_listener(submit, home):
    (home / "conf/spark-defaults.conf").write_text("spark.extraListeners acme.Default")
    assert submit(conf=spark_conf(), task=None)[1]["spark.extraListeners"] == "acme.Default"
    launch, properties = submit(conf=spark_conf({"spark.extraListeners": "acme.Metrics"}), task=None)
    assert (properties["spark.extraListeners"], launch.is_watched) == ("acme.Metrics", True)


@pytest.mark.parametrize(
    "defaults",
    [
        b"spark.extraListeners acme.A,acme.B\nspark.jars.packages a:b:1\n",
        b"\xef\xbb\xbfspark.extraListeners=acme.A,acme.B\r\n\r\nspark.jars.packages = a\\:b\\:1 \r\n",
        b"#spark.extraListeners old\n  spark.extraListeners: acme.A,\\\n    acme.B\nspark.jars.packages\ta:b:1",
        b"# caf\xe9\nspark.extraListeners acme.A, \\\r\n acme.B\r\nspark.jars.packages a:b:1\r\n",
    ],
)
def test_the_lists_in_sparks_defaults_are_added_to(submit, home, defaults):
    (home / "conf/spark-defaults.conf").write_bytes(defaults)
    _, properties = submit()
    assert properties["spark.extraListeners"] == f"acme.A,acme.B,{SPARK_LISTENER}"
    assert properties["spark.jars.packages"] == f"a:b:1,{PACKAGE}"


def test_a_properties_file_takes_the_place_of_the_defaults(submit, home):
    (home / "conf/spark-defaults.conf").write_text("spark.extraListeners acme.Default")
    (home / "own.conf").write_text("spark.extraListeners acme.Own")
    assert submit("--properties-file own.conf")[1]["spark.extraListeners"] == f"acme.Own,{SPARK_LISTENER}"


def test_nothing_that_the_user_has_set_changes(submit):
    own = {"namespace": "spark", "parentRunId": "other", "transport.type": "kafka", "appName": "mine"}
    conf = {f"spark.openlineage.{key}": value for key, value in own.items()}
    launch, properties = submit("--name arrow-spark --packages=a:b:1", conf)
    assert {key: value for key, value in properties.items() if key.startswith("spark.openlineage")} == conf
    assert properties["spark.jars.packages"] == f"a:b:1,{PACKAGE}"
    assert (launch.inbox, launch.is_watched) == (None, True)


def test_a_transport_in_the_environment_or_in_a_file_is_the_users_too(submit, home):
    assert submit(OPENLINEAGE__TRANSPORT__TYPE="http")[0].inbox is None
    (home / "openlineage.yml").write_text("facets: {}")
    assert submit()[0].inbox
    (home / "openlineage.yml").write_text("transport: {type: console}")
    assert submit()[0].inbox is None


@pytest.mark.parametrize(
    ("options", "setting", "jars"),
    [
        ("--jars a.jar", "listener.jar", "a.jar,listener.jar"),
        ("--conf spark.jars=a.jar", "s3a://jars/listener.jar", "a.jar,s3a://jars/listener.jar"),
        ("--jars openlineage-spark_2.12-1.9.jar", "listener.jar", "openlineage-spark_2.12-1.9.jar"),
        (f"--conf spark.extraListeners={SPARK_LISTENER}", "listener.jar", None),
        ("", "provided", None),
    ],
)
def test_the_jar_is_added_only_where_it_is_missing(submit, monkeypatch, options, setting, jars):
    monkeypatch.setenv("AIRFLOW__CONTRAIL__SPARK_LISTENER_JAR", setting)
    _, properties = submit(options)
    assert (properties.get("spark.jars"), properties.get("spark.jars.packages")) == (jars, None)
    assert properties["spark.extraListeners"] == SPARK_LISTENER


@pytest.mark.parametrize("options", ["--status d-1", "--kill d-1", "--conf spark.openlineage.disabled=True"])
def test_other_submits_are_left_alone(submit, options):
    assert submit(options) == (None, None)


@pytest.mark.parametrize(
    ("options", "setting", "variables", "cause"),
    [
        ("--deploy-mode cluster", {}, {}, "needs a server in [contrail] url"),
        ("", {"SPARK_LISTENER_JAR": "/missing.jar"}, {}, "the listener's jar is not at /missing.jar"),
        ("", {"SPARK_LISTENER": "perhaps"}, {}, "spark_listener must be true or false"),
        ("", {}, {"PATH": "/nowhere"}, "Set SPARK_HOME"),
        ("", {}, {"SPARK_HOME": "/nowhere"}, "Set [contrail] spark_listener_jar"),
    ],
)
def test_a_job_that_cannot_report_runs_as_it_is(submit, monkeypatch, caplog, options, setting, variables, cause):
    for name, value in setting.items():
        monkeypatch.setenv(f"AIRFLOW__CONTRAIL__{name}", value)
    assert submit(options, **variables) == (None, None)
    assert cause in caplog.text


def test_a_driver_on_a_cluster_is_sent_to_the_server(submit, monkeypatch):
    monkeypatch.setenv("AIRFLOW__CONTRAIL__URL", "https://tools.example.com/lineage/")
    launch, properties = submit("--deploy-mode cluster")
    assert {key.rpartition(".")[2]: value for key, value in properties.items() if ".transports." in key} == {
        "type": "http",
        "url": "https://tools.example.com",
        "endpoint": "/lineage/api/v1/lineage",
    }
    assert properties["spark.openlineage.facets.sql.disabled"] == "true"
    monkeypatch.setenv("AIRFLOW__CONTRAIL__REVEAL", "sql_literals")
    assert "spark.openlineage.facets.sql.disabled" not in submit("--deploy-mode cluster")[1]
    assert launch.inbox is None
