"""Record a block of code, and read the result with short names."""

import contextlib

from contrail.capture import process
from contrail.model.slots import is_stand_in


class Seen:
    """Names lose the `prefix` that the test's folder or database gives them."""

    def __init__(self, prefix):
        self.prefix = str(prefix)
        self.observation = None

    def short(self, dataset):
        name = dataset.name.removeprefix(self.prefix).lstrip("/.")
        is_bucket = dataset.namespace.startswith(("s3:", "gs:", "abfss:"))
        return f"{dataset.namespace.partition(':')[0]}:{name}" if is_bucket else name

    @property
    def inputs(self):
        return {self.short(name): access for name, access in self.observation.inputs.items()}

    @property
    def outputs(self):
        return {self.short(name): access for name, access in self.observation.outputs.items()}

    @property
    def flow(self):
        """Such as `a b > c`, followed by the gaps if there are any."""
        text = " ".join([*sorted(self.inputs), ">", *sorted(self.outputs)])
        return f"{text} !{self.observation.reasons}" if self.observation.reasons else text

    @property
    def columns(self):
        """The direct edges, with `~` in place of `>` where one is inferred."""
        return {
            f"{self.short(edge.source)}.{edge.source_column} {'~' if edge.inferred else '>'} "
            f"{self.short(edge.target)}.{edge.target_column}"
            for edge in self.observation.columns
            if edge.type == "DIRECT" and not is_stand_in(edge.target_column)
        }


@contextlib.contextmanager
def record(prefix=""):
    seen = Seen(prefix)
    process.start()
    try:
        yield seen
    finally:
        seen.observation = process.stop()
