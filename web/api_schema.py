"""Print the questions and changes of the server's OpenAPI document as one JSON Schema, for `npm run types`."""

import contextlib
import json
import tempfile

from contrail import answers
from contrail.server.api import PREFIX
from contrail.server.app import create_app
from contrail.server.source import StoreSource


def openapi_document():
    with tempfile.TemporaryDirectory() as folder:
        source = StoreSource(f"sqlite:///{folder}/empty.db")
        with contextlib.closing(source):
            return create_app(source).openapi()


def reply_of(operation):
    return operation["responses"]["200"]["content"]["application/json"]["schema"]


def arguments_of(operation):
    return operation["requestBody"]["content"]["application/json"]["schema"]


def record(title, properties):
    return {"title": title, "type": "object", "properties": properties, "required": list(properties)}


def api_schema(document):
    paths = document["paths"]
    questions = {name: paths[f"{PREFIX}/ask/{name}"]["post"] for name in answers.QUESTIONS}
    changes = {name: paths[f"{PREFIX}/change/{name}"]["post"] for name in answers.CHANGES}
    parts = {
        "questions": record("Questions", {name: arguments_of(each) for name, each in questions.items()}),
        "answers": record("Answers", {name: reply_of(each) for name, each in questions.items()}),
        "changes": record("Changes", {name: arguments_of(each) for name, each in changes.items()}),
        "results": record("ChangeResults", {name: reply_of(each) for name, each in changes.items()}),
        "session": reply_of(paths[f"{PREFIX}/session"]["get"]),
    }
    return record("Api", parts) | {"components": document["components"]}


if __name__ == "__main__":
    print(json.dumps(api_schema(openapi_document())))
