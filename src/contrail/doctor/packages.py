"""Installed versions that do not fit together."""

from collections.abc import Iterator
from importlib import metadata
from typing import Final

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from contrail.doctor.results import Result

_S3_STACK: Final = ("s3fs", "aiobotocore", "botocore", "boto3", "fsspec")


def installed(name: str) -> str | None:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None


def unmet(name: str, among: tuple[str, ...], extra: str = "") -> Iterator[Requirement]:
    """What a package requires of some others, and does not get."""
    for requirement in map(Requirement, metadata.requires(name) or ()):
        applies = not requirement.marker or requirement.marker.evaluate({"extra": extra})
        if applies and canonicalize_name(requirement.name) in among:
            version = installed(requirement.name)
            if version is None or not requirement.specifier.contains(version, prereleases=True):
                yield requirement


def s3_stack() -> Iterator[Result]:
    """pip installs these with only a warning when their narrow pins clash, and S3 then fails at the first request."""
    present = {name: installed(name) for name in _S3_STACK if installed(name)}
    if "s3fs" not in present and "aiobotocore" not in present:
        return
    clashes = [(name, requirement) for name in present for requirement in unmet(name, _S3_STACK)]
    for name, requirement in clashes:
        found = f"{present[requirement.name]} is" if requirement.name in present else "none is"
        yield Result(
            "problem",
            f"{name} {present[name]} needs {requirement.name}{requirement.specifier}, but {found} installed.",
            f"Let pip choose them together: pip install --upgrade {' '.join(present)}",
        )
    if not clashes:
        versions = ", ".join(f"{name} {version}" for name, version in present.items())
        yield Result("ok", f"{versions} fit together.")
