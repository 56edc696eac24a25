import os

from airflow.providers.docker.operators.docker import DockerOperator
from airflow.sdk import DAG, task
from docker.types import Mount

SHARED = {"network_mode": "host", "auto_remove": "success", "environment": {"DATABASE": os.environ["SHOP_URL"]}}
OUT = [Mount("/out", os.environ["OUT_FOLDER"], "bind")]


def container(task_id, image, command, kind=DockerOperator, **options):
    return kind(task_id=task_id, image=f"localhost/{image}:latest", command=command, **SHARED | options)


class ReadOnly(DockerOperator):
    def execute(self, context):
        create = self.cli.create_host_config
        self.cli.create_host_config = lambda **options: create(read_only=True, **options)
        return super().execute(context)


class SwitchedOff(DockerOperator):
    def execute(self, context):
        os.environ["AIRFLOW__CONTRAIL__CONTAINERS"] = "false"
        return super().execute(context)


with DAG("docker"):
    container("job", "job", "python /app/job.py", mounts=OUT, user="1234", auto_remove="never", container_name="kept")
    container("own", "own", "/app/small.py")
    container("python2", "python2.7", "python /app/small.py")
    container("python39", "python3.9", "python /app/small.py")
    container("python313", "python3.13", "python /app/lite.py", mounts=OUT)
    container("bare", "bare", "sh -c 'echo hello'")
    container("mixed", "job", ["sh", "-c", "python /app/job.py; awk 'BEGIN { system(\"echo last\") }'"])
    container("killed", "job", ["sh", "-c", "python -c 'import os; os.kill(os.getpid(), 9)'"])
    container("read_only", "own", "/app/small.py", ReadOnly)
    container("off", "own", "/app/small.py", SwitchedOff)

    @task.docker(image="localhost/job:latest", expect_airflow=False, **SHARED)
    def decorated(factor):
        import os

        import psycopg

        with psycopg.connect(os.environ["DATABASE"]) as db:
            db.execute("CREATE TABLE doubled AS SELECT amount * 2 AS twice FROM orders")
        return factor * 2

    decorated(21)
