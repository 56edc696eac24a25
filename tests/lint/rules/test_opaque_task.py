import pytest

RULE = "opaque-task"
SSH = "from airflow.providers.ssh.operators.ssh import SSHOperator\n"
ECS = "from airflow.providers.amazon.aws.operators.ecs import EcsRunTaskOperator\n"


def bash(command, more=""):
    return f"BashOperator(task_id='t', bash_command={command!r}, {more})"


@pytest.mark.parametrize(
    ("code", "says"),
    [
        (bash("pg_restore shop | lz4 > /backup/shop.lz4"), "runs pg_restore, lz4"),
        (bash("cd /etl && sudo java -jar etl.jar '{{ params.x }}'", "outlets=[]"), "runs java"),
        (bash("python prepare.py; bash -c 'aws s3api copy-object'"), "runs aws"),
        (bash("echo \"$(sqlcmd -c 'select 1')\""), "runs sqlcmd"),
        (bash("find /in -exec mv {} /out ;"), "runs mv"),
        (bash("uv run --with python pg_restore -s shop"), "runs pg_restore,"),
        (bash("uv run bash -c 'sqlcmd -f load.sql'"), "runs sqlcmd,"),
        (bash("uv tool run csvkit"), "runs uv,"),
        (bash("poetry run sqlcmd -f load.sql"), "runs sqlcmd,"),
        (SSH + "SSHOperator(task_id='t', command='uv run etl.py')", "on another machine"),
        (bash("/opt/load.sh "), "runs load.sh"),
        ("@task.bash\ndef t():\n    return f'lftp {A} /b'", "runs lftp"),
        ("BashOperator.partial(task_id='t').expand(bash_command=['echo', 'sftp b'])", "runs sftp"),
        ("KubernetesPodOperator(task_id='t', image='etl')", "in a pod"),
        ("KubernetesPodOperator(task_id='t', image='etl', cmds=['python', 'etl.py'])", "in a pod"),
        ("KubernetesPodOperator(task_id='t', image='etl', arguments=['test'])", "in a pod"),
        ("class Etl(KubernetesPodOperator):\n    pass\nEtl(task_id='t')", "in a pod"),
        ("@task.docker(image='etl')\ndef t():\n    pass", "in a container"),
        ("from airflow.providers.docker.operators import docker as d\nd.DockerOperator(task_id='t')", "in a container"),
        (SSH + "SSHOperator(task_id='t', command='python etl.py')", "on another machine"),
        ("for name in ['a', 'b']:\n    KubernetesPodOperator(task_id=name)", "in a pod"),
    ],
)
def test_it_fires(findings, code, says):
    (finding,) = findings(code, RULE)
    assert finding.severity == "warning" and says in finding.loss and "inlets" in finding.remedy


@pytest.mark.parametrize(
    "code",
    [
        bash("pg_restore shop", "outlets=[Asset('s3://b')]"),
        bash("pg_restore shop", "inlets=SOURCES"),
        bash("pg_restore shop", "**common"),
        bash("pg_restore shop", "params={'openlineage_disabled': True}"),
        bash("echo {{ ti.xcom_pull('a') }} && sleep $((1 + 2)); exit 0"),
        bash("source venv/bin/activate && python3.11 -m etl --day {{ ds }}"),
        bash("{% for i in range(3) %}echo {{ i }}{% endfor %}"),
        bash("ls /in | wc -l"),
        bash('if [ -z $(gcloud compute firewall-rules list --format="value(name)") ]; then echo none; fi'),
        bash("dbt deps && dbt-ol run"),
        bash("uv sync --frozen && uv run etl.py --day {{ ds }}"),
        bash("uv --directory /etl run --with pandas -p 3.12 --no-group dev --frozen -- python etl.py"),
        bash("uv run -m etl"),
        bash("poetry run python etl.py && pipenv run python etl.py"),
        bash("uv run dbt-ol run"),
        "from elsewhere import COMMAND\nBashOperator(task_id='t', bash_command=COMMAND)",
        "with DAG('d', default_args={'outlets': [OUT]}):\n    " + bash("pg_restore shop"),
        "t = " + bash("pg_restore shop") + "\nt.outlets = [OUT]",
        "@task.docker(image='etl')\ndef t():\n    pass\nt.override(outlets=[OUT])()",
        "KubernetesPodOperator(task_id='t', cmds=['bash', '-cx'], arguments=['echo', '10'])",
        ECS + "EcsRunTaskOperator(task_id='t', overrides={'containerOverrides': [{'command': ['echo hello']}]})",
        "class Etl(KubernetesPodOperator):\n    def get_openlineage_facets_on_start(self): ...\nEtl(task_id='t')",
        "class X(BaseExtractor):\n    def get_operator_classnames(c): return ['BashOperator']\n" + bash("pg_restore"),
        "from acme import DockerOperator\nDockerOperator(task_id='t')",
        "PythonOperator(task_id='t', python_callable=print)",
    ],
)
def test_near_misses(findings, code):
    assert findings(code, RULE) == []


@pytest.mark.parametrize(("script", "count"), [("#!/bin/sh\npython etl.py\n", 0), ("sqlcmd -f load.sql\n", 1)])
def test_a_script_template_is_read(findings, script, count):
    assert len(findings({"dag.py": bash("bin/run.sh"), "bin/run.sh": script}, RULE)) == count


CONTAINERS = """
KubernetesPodOperator(task_id='t', image='etl')
@task.docker(image='etl')
def t():
    pass
"""
JOB = "from airflow.providers.cncf.kubernetes.operators.job import KubernetesJobOperator as Job\nJob(task_id='j')"


def test_the_setting_for_containers_is_named_and_heeded(findings, monkeypatch):
    names_it = ["[contrail] containers = true" in each.remedy for each in findings(CONTAINERS + JOB, RULE)]
    assert names_it == [True, True, False]
    assert len(findings(CONTAINERS + JOB, RULE, containers=True)) == 1
    monkeypatch.setenv("AIRFLOW__CONTRAIL__CONTAINERS", "true")
    assert findings(CONTAINERS, RULE) == []
