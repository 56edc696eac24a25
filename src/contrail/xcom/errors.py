"""What can go wrong with an XCom."""

from contrail.support.errors import ContrailError


class XComError(ContrailError):
    """An XCom cannot be stored, read or looked after."""


class UnstorableValue(XComError, TypeError):
    """A value would not come back as it is. Each enclosing container adds its step to `path` on the way out."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason
        self.path = ""

    def __str__(self) -> str:
        path = self.path if len(self.path) <= 300 else f"{self.path[:150]}...{self.path[-150:]}"
        return f"Cannot push value{path} as an XCom: {self.reason}"


class UnloadableClass(UnstorableValue):
    """No other task could load the value's class."""


class MissingObject(XComError):
    """A row refers to an object that is not there."""


class DamagedValue(XComError):
    """What is stored is not what was written."""
