import pytest

RULE = "spark-without-listener"
LISTENER = "io.openlineage.spark.agent.OpenLineageSparkListener"
DATAPROC = "from airflow.providers.google.cloud.operators.dataproc import DataprocSubmitJobOperator as Submit\n"


def submit(arguments=""):
    return f"SparkSubmitOperator(task_id='t', application='job.py', {arguments})"


@pytest.mark.parametrize(
    "code",
    [
        submit(),
        submit("conf={'spark.executor.memory': os.environ['MEMORY']}"),
        submit("conf={'spark.extraListeners': 'acme.Metrics'}"),
        submit("openlineage_inject_parent_job_info=True"),
        f"OTHER = {{'spark.extraListeners': '{LISTENER}'}}\n" + submit(),
    ],
)
def test_it_offers_the_helper_and_the_setting(findings, code):
    (finding,) = findings(code, RULE)
    assert "spark_conf(" in finding.remedy and "spark-listener = true" in finding.remedy
    assert findings(code, RULE, spark_listener=True) == []


@pytest.mark.parametrize(
    "code",
    [
        "BashOperator(task_id='t', bash_command='spark-submit --master yarn job.py --day {{ ds }}')",
        "@task.pyspark(conn_id='spark')\ndef t(spark):\n    pass",
        DATAPROC + "Submit(task_id='t', job={'pyspark_job': {'main_python_file_uri': 'gs://a/b.py'}})",
    ],
)
def test_the_setting_and_the_helper_do_not_reach_a_shell_or_a_service(findings, code):
    (finding,) = findings(code, spark_listener=True)
    assert finding.rule == RULE and "spark.extraListeners" in finding.remedy and "spark_conf" not in finding.remedy


@pytest.mark.parametrize(
    "code",
    [
        submit(f"conf={{'spark.extraListeners': 'acme.Metrics,{LISTENER}'}}"),
        f"BASE = {{'spark.extraListeners': '{LISTENER}'}}\n" + submit("conf={**BASE, 'a': 1}"),
        "from contrail.airflow import spark_conf as lineage\n" + submit("conf=lineage() | {'a': 1}"),
        "import contrail.airflow\n" + submit("conf=contrail.airflow.spark_conf({'a': 1})"),
        "from elsewhere import CONF\n" + submit("conf=CONF"),
        "from elsewhere import CONF\n" + submit("conf={'a': 1, **CONF}"),
        f"conf = {{}}\nconf['spark.extraListeners'] = '{LISTENER}'\n" + submit("conf=conf"),
        f"with DAG('d', default_args={{'conf': {{'spark.extraListeners': '{LISTENER}'}}}}):\n    " + submit(),
        submit("properties_file='spark.conf'"),
        f"BashOperator(task_id='t', bash_command='spark-submit --conf spark.extraListeners={LISTENER} job.py')",
        "BashOperator(task_id='t', bash_command='spark-submit $OPTIONS job.py')",
        "BashOperator(task_id='t', bash_command='echo spark-submit')",
        DATAPROC + "Submit(task_id='t', job={'hive_job': {}})",
        DATAPROC
        + "CLUSTER = {'dataproc:dataproc.lineage.enabled': 'true'}\nSubmit(task_id='t', job={'spark_job': {}})",
    ],
)
def test_near_misses(findings, code):
    assert findings(code) == []


@pytest.mark.parametrize(("spec", "count"), [("spec: {}", 1), (f"spark.extraListeners: {LISTENER}", 0)])
def test_a_kubernetes_manifest_is_read(findings, spec, count):
    code = "from airflow.providers.cncf.kubernetes.operators.spark_kubernetes import SparkKubernetesOperator as S\n"
    assert len(findings({"dag.py": code + "S(task_id='t', application_file='a.yaml')", "a.yaml": spec}, RULE)) == count
