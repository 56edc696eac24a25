"""DockerOperator and `@task.docker`. Files go in and out through Docker's API, so the daemon may be anywhere."""

import io
import os
import tarfile
from collections.abc import Iterable
from typing import Any
from urllib.parse import urlsplit

from contrail.airflow.task.containers import running
from contrail.airflow.task.containers.running import Running
from contrail.capture import recorder
from contrail.capture.patching import Function, wrap
from contrail.containers import bundle, lines
from contrail.containers.terms import FOLDER, REPORT_FILE, WORK_FOLDER, Mount, Terms
from contrail.model.gaps import LOOPBACK, Gap

OPERATOR_MODULE = "airflow.providers.docker.operators.docker"

_MAX_ARCHIVE_BYTES = 2 * lines.MAX_SEALED_BYTES
_OTHER_VOLUMES = Gap("ran a container with volumes beside its operator's mounts", "elsewhere", None, ("file://",))


def attach(module: Any) -> None:
    from docker import APIClient

    wrap(module.DockerOperator, "execute", running.around([OPERATOR_MODULE]))
    wrap(APIClient, "create_container", _equipping)
    wrap(APIClient, "wait", _collecting)


def _equipping(create: Function) -> Function:
    def create_equipped(client: Any, *args: Any, **options: Any) -> Any:
        run = running.current()
        if run is None:
            return create(client, *args, **options)
        environment = None
        with recorder.contained("preparing a container"):
            environment = _environment(run, client, options)
        if environment is None:
            return create(client, *args, **options)
        container = create(client, *args, **options | {"environment": environment})
        with recorder.contained("preparing a container"):
            _put_files(run, client, container["Id"], options)
        return container

    return create_equipped


def _environment(run: Running, client: Any, options: dict[str, Any]) -> dict[str, Any] | None:
    image = client.inspect_image(options["image"])
    if image.get("Os", "linux") != "linux":
        run.leave_unwatched("ran a container that is not Linux")
        return None
    given = dict(options.get("environment") or {})
    of_image = dict(entry.partition("=")[::2] for entry in (image.get("Config") or {}).get("Env") or ())
    return given | {"PYTHONPATH": running.python_path((of_image | given).get("PYTHONPATH"))}


def _put_files(run: Running, client: Any, container: str, options: dict[str, Any]) -> None:
    from docker.errors import APIError

    if options["host_config"].get("Binds") or options["host_config"].get("VolumesFrom"):
        run.recording.add(_OTHER_VOLUMES)
    config = client.inspect_container(container)["Config"]
    terms = run.terms(
        command=[*_words(config.get("Entrypoint")), *_words(config.get("Cmd"))],
        folder=config.get("WorkingDir") or "/",
        mounts=[_mount(run.operator, client, mount) for mount in options["host_config"].get("Mounts") or ()],
        variables=options.get("environment") or (),
        uses_log=False,
    )
    try:
        client.put_archive(container, "/", _archive(terms))
    except APIError:  # Python passes over a folder on its path that is not there
        run.leave_unwatched("ran a container that takes no files, as with a read-only root")
    else:
        run.key = terms.key


def _words(command: list[str] | str | None) -> list[str]:
    return [command] if isinstance(command, str) and command else list(command or ())


def _mount(operator: Any, client: Any, mount: dict[str, Any]) -> Mount:
    target, source = os.path.normpath(mount["Target"]), mount.get("Source")
    is_operators_own = operator.mount_tmp_dir and mount["Target"] == operator.tmp_dir
    if not source or is_operators_own:
        return Mount(target)
    if mount.get("Type") != "bind":
        inner_folder = (mount.get("VolumeOptions") or {}).get("Subpath") or ""
        return Mount(target, f"file://{source}.volume", f"/{inner_folder}")
    daemon = urlsplit(client.base_url)
    is_here = daemon.hostname in LOOPBACK
    host = daemon.hostname
    if host == "ssh":  # the client keeps the true host to itself
        host = urlsplit(str(operator.docker_url)).hostname
    return Mount(target, "file" if is_here else f"file://{host}", os.path.normpath(source))


def _archive(terms: Terms) -> bytes:
    files = bundle.libraries() | {name: text.encode() for name, text in bundle.start_files(terms).items()}
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as archive:
        for folder, mode in ((FOLDER, 0o755), (WORK_FOLDER, 0o777)):
            entry = tarfile.TarInfo(folder.lstrip("/"))
            entry.type, entry.mode = tarfile.DIRTYPE, mode
            archive.addfile(entry)
        for name, data in files.items():
            entry = tarfile.TarInfo(f"{FOLDER.lstrip('/')}/{name}")
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return content.getvalue()


def _collecting(wait: Function) -> Function:
    def wait_and_collect(client: Any, container: Any, *args: Any, **kwargs: Any) -> Any:
        result = wait(client, container, *args, **kwargs)
        run = running.current()
        if run and run.key:
            key, run.key = run.key, None
            with recorder.contained("reading a container's report"):
                run.take([_report(client, container)], key)
        return result

    return wait_and_collect


def _report(client: Any, container: Any) -> bytes:
    from docker.errors import NotFound

    try:
        chunks, _ = client.get_archive(container, f"{WORK_FOLDER}/{REPORT_FILE}")
    except NotFound:
        return b""
    return first_file(chunks)


def first_file(chunks: Iterable[bytes]) -> bytes:
    """The container decides what is in this archive, so it is bounded and never unpacked."""
    content = bytearray()
    for chunk in chunks:
        content += chunk
        if len(content) > _MAX_ARCHIVE_BYTES:
            return b""
    with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as archive:
        entry = archive.next()
        file = archive.extractfile(entry) if entry and entry.isfile() else None
        return file.read(_MAX_ARCHIVE_BYTES) if file else b""
