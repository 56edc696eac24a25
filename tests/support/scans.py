"""Run a scan against a store that a test holds open."""

from contrail import answers
from contrail.scan import scanning
from contrail.scan.scanning import Context, Source


class OnStore:
    def __init__(self, store):
        self.store = store

    def ask(self, question, /, **arguments):
        return answers.ask(self.store, question, arguments)

    def change(self, action, /, **arguments):
        return answers.change(self.store, action, arguments)


def scan(store, source, *, dry_run=False):
    return scanning.scan(source, Context(OnStore(store)), dry_run=dry_run)


def source_of(*facts, name="a"):
    return Source("test", name, lambda _: facts)
