import pytest


class Task:
    def parent(self):
        root = {"run": {"runId": "dag-run"}, "job": {"namespace": "prod", "name": "sales"}}
        return {"run": {"runId": "task-run"}, "job": {"namespace": "prod", "name": "sales.load"}, "root": root}

    def new_inbox(self):
        return "/inbox/1.jsonl"


@pytest.fixture
def task():
    return Task()
