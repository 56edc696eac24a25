"""Report the files, objects and URLs that commands named. This runs after them, so the disk shows what they left."""

import glob
import os
import stat
from collections.abc import Iterator
from itertools import islice

from contrail.capture import file_names, locations, reports
from contrail.capture.programs.unchecked import inferred_unless
from contrail.capture.recording import Recording
from contrail.model.lineage import FileId, Side
from contrail.shell.splitting import EXPANDED, UNKNOWN_PART
from contrail.shell.uses import NO_FILE, Copy, Request, Unfollowed, Unpacking
from contrail.shell.verdict import Action

MAX_FILES = 20_000
"""In a folder that is taken as a whole."""
MAX_LISTED_BYTES = 20_000_000
"""To list a larger archive would take long, so its members are told by their times."""
CLOCK_TICK = 10_000_000
"""A file's times may be this many nanoseconds behind the clock."""


class Places:
    def __init__(self, recording: Recording, started: int | None, code: set[str]) -> None:
        self.named_inputs: set[str] = set()
        self._recording = recording
        self._started = started
        self._code = code
        self._read: set[FileId] = set()
        self._written: set[str] = set()

    def report_inputs(self, action: Action) -> None:
        is_seen = action.certainty == "ran"
        for request in action.use.requests:
            with inferred_unless(request.is_checked, self._recording):
                self._request(request)
        for word in action.use.reads:
            for file in self._files_in(self._locate(word, action)):
                self._reads(file, is_seen)

    def report_outputs(self, action: Action) -> None:
        is_seen = action.certainty == "ran"
        for copy in action.use.copies:
            with inferred_unless(not (copy.keeps_target and "://" in copy.target), self._recording):
                self._copy(copy, action)
        for unpacking in action.use.unpacks:
            self._unpack(unpacking, action)
        for word in action.use.writes:
            if EXPANDED in word and "://" not in word:
                for path in self._new_files_like(word, action):
                    self._writes(FileId("file", path), is_seen=False)
            elif file := self._locate(word, action):
                self._writes(file, is_seen, replaces=action.use.replaces)

    def report_traces(self, action: Action) -> None:
        """For a command that failed, or may not have run. Only a local file that has new content counts as written."""
        use = action.use
        targets = targets_on_disk(action)
        outputs = list(known_paths([*targets, *action.witnesses], action))
        if action.certainty == "possible" and self._has_not_run(outputs):
            return
        for path in known_paths(use.sources(), action):
            may_be_consumed = action.certainty == "possible" and self._started is not None and bool(targets)
            for file in self._files_in(FileId("file", path)) if os.path.exists(path) or may_be_consumed else ():
                self._reads(file, is_seen=False)
        for path in known_paths(targets, action):
            if self._started is None:
                self._suspect("outputs", FileId("file", path), locations.state_of(path))
            elif action.certainty == "possible" or (_has_content(path) and self._is_new(path, leeway=0)):
                for file in self._files_in(FileId("file", path)):
                    self._writes(file, is_seen=False)
        archives = known_paths([each.archive for each in use.unpacks], action)
        if action.certainty == "ran" and any(map(os.path.isfile, archives)):  # some members may have come out
            raise Unfollowed

    def _has_not_run(self, outputs: list[str]) -> bool:
        """An output that is missing may have been removed again, unless nothing in the script reads it."""
        if self._started is None or not outputs:
            return False
        return not any(self._is_new(path) if os.path.exists(path) else path in self.named_inputs for path in outputs)

    def _locate(self, word: str, action: Action) -> FileId | None:
        if EXPANDED in word:
            raise Unfollowed
        if "://" in word:
            return locations.locate(word)
        if action.folder is None and not os.path.isabs(word):
            raise Unfollowed
        return None if word in NO_FILE else locations.local_file(os.path.join(action.folder or "", word))

    def _files_in(self, place: FileId | None) -> list[FileId]:
        if place is None:
            return []
        if place.is_local and os.path.isdir(place.name):
            return [FileId("file", path) for path in _below(place.name)]
        if place.is_local and not os.path.exists(place.name) and place.name not in self._written:
            was_inside = sorted(path for path in self._written if path.startswith(f"{place.name}/"))
            return [FileId("file", path) for path in was_inside] or [place]
        return [place]

    def _reads(self, file: FileId, is_seen: bool) -> None:
        if file in self._read or not self._is_input(file):
            return
        self._read.add(file)
        state = locations.state_of(file.name) if file.is_local else None
        if file.is_local and not is_seen:
            self._suspect("inputs", file, state or (0, 0))
        else:
            self._recording.add(reports.Read(file, state and state[1], state[0] if state else 0))

    def _is_input(self, file: FileId) -> bool:
        if not file.is_local:
            return True
        path = file.name
        if path in self._code or file_names.is_never_data(path) or locations.is_ignored(path):
            return False
        if path in self._written:
            return True
        if not os.path.exists(path):  # it may have been in a folder that was filled and removed
            return self._written.isdisjoint(locations.folders_of(path))
        return os.path.isfile(path)

    def _writes(self, file: FileId, is_seen: bool, *, replaces: bool = False) -> None:
        if not file.is_local:
            self._recording.add(reports.Wrote(file))
            return
        path = file.name
        if file_names.is_never_data(path) or locations.is_ignored(path):
            return
        self._written.add(path)
        try:
            status = os.stat(path)
        except OSError:  # it is gone again, and the ledger passes it through
            self._recording.add(reports.Wrote(file))
            return
        if stat.S_ISDIR(status.st_mode):
            self._recording.add(reports.Root(file, is_whole=True))
            self._recording.add(reports.Wrote(file))
        elif not stat.S_ISREG(status.st_mode):
            return
        elif is_seen and not file_names.is_log(path):
            self._recording.add(reports.Wrote(file, replaces=replaces))
        elif self._is_new(path):
            self._suspect("outputs", file, None)

    def _suspect(self, side: Side, file: FileId, state: reports.FileState | None) -> None:
        if not file_names.is_never_data(file.name) and not locations.is_ignored(file.name):
            self._recording.add(reports.Suspected(side, file, state))

    def _is_new(self, path: str, leeway: int = CLOCK_TICK) -> bool:
        """By the time of its last change of any kind, which `cp -p` and `tar` cannot set back."""
        return os.lstat(path).st_ctime_ns >= (self._started or 0) - leeway

    def _new_files_like(self, word: str, action: Action) -> list[str]:
        """For a name with a part that is not known, such as `out_$(date +%s).csv`."""
        folder, name = os.path.split(word)
        place = self._locate(folder or ".", action)
        if place is None or name.startswith(EXPANDED):
            raise Unfollowed
        pattern = UNKNOWN_PART.sub("*", glob.escape(os.path.join(place.name, name)))
        found = [path for path in glob.glob(pattern) if self._is_new(path)]
        if not found:
            raise Unfollowed
        return found

    def _copy(self, copy: Copy, action: Action) -> None:
        if EXPANDED in copy.target and "://" not in copy.target:
            found = self._new_files_like(copy.target, action)
            if len(found) > 1:
                raise Unfollowed
            copy = copy._replace(target=found[0])
        source, target = self._locate(copy.source, action), self._locate(copy.target, action)
        if source is None or target is None:
            if source and copy.is_selective and os.path.isdir(source.name):
                self._recording.add(reports.Root(source))
                self._recording.add(reports.Read(source))
                return
            for file in self._files_in(source):
                self._reads(file, is_seen=True)
            if target:
                self._writes(target, is_seen=True)
            return

        is_pattern = not source.is_local and "*" in source.name
        is_tree = copy.of_contents or copy.source.endswith("/") or (source.is_local and os.path.isdir(source.name))
        inside = _child(target, os.path.basename(source.name))
        is_into_folder = copy.target.endswith("/") or target.name == "/"
        if target.is_local and os.path.isdir(target.name):  # unless it is the copy itself
            was_folder = is_tree or (copy.removes_source and source.is_local)
            is_into_folder = os.path.lexists(inside.name) or is_into_folder or not was_folder
        if is_into_folder and not copy.of_contents and not is_pattern:
            target = inside

        if copy.keeps_target and target.is_local and os.path.isfile(target.name) and not self._is_new(target.name):
            return
        if copy.removes_source and source.is_local and target.is_local and not copy.is_selective:
            self._move(source, target)
        elif is_tree or is_pattern:
            self._copy_tree(source, target, copy)
        else:
            self._copy_file(source, target)

    def _copy_file(self, source: FileId, target: FileId) -> None:
        if file_names.is_never_data(target.name):
            return
        if target.is_local:
            self._written.add(target.name)
        self._recording.add(reports.Copied(source if self._is_input(source) else None, target))

    def _copy_tree(self, source: FileId, target: FileId, copy: Copy) -> None:
        """File by file where one side is on this machine, so that each has the name that other tasks give it."""
        if source.is_local and os.path.isdir(source.name) and not copy.is_selective:
            names = [os.path.relpath(path, source.name) for path in _below(source.name)]
        elif target.is_local and os.path.isdir(target.name):
            names = [os.path.relpath(path, target.name) for path in _below(target.name) if self._is_new(path)]
        elif source.is_local and not copy.is_selective:
            names = [os.path.relpath(file.name, source.name) for file in self._files_in(source) if file != source]
        else:
            names = []
        if "*" in source.name and names:
            source = FileId(source.namespace, os.path.dirname(source.name))
        for name in names:
            self._copy_file(_child(source, name), _child(target, name))
        if not names and not (target.is_local and os.path.isdir(target.name)):
            self._written.add(target.name)
            for end in (source, target):
                self._recording.add(reports.Root(end))
            self._recording.add(reports.Copied(source, target))

    def _move(self, source: FileId, target: FileId) -> None:
        if file_names.is_never_data(target.name):
            return
        is_folder = os.path.isdir(target.name)
        self._written.add(target.name)
        if file_names.is_never_data(source.name):
            self._writes(target, is_seen=True)
        else:
            state = locations.state_of(target.name)
            self._recording.add(reports.Moved(source, target, state[0] if state else 0, is_folder))

    def _unpack(self, unpacking: Unpacking, action: Action) -> None:
        archive, folder = self._locate(unpacking.archive, action), self._locate(unpacking.folder, action)
        if archive:
            self._reads(archive, is_seen=True)
        if folder is None:
            return
        self._written.add(folder.name)
        members = _members(archive.name) if archive and unpacking.keeps_names else None
        if members is not None:
            self._recording.add(reports.Names(members))
            paths = [os.path.normpath(os.path.join(folder.name, member.lstrip("/"))) for member in members]
        else:
            paths = _below(folder.name)
        for path in paths:
            if not os.path.lexists(path) or self._is_new(path):
                self._writes(FileId("file", path), is_seen=members is not None)

    def _request(self, request: Request) -> None:
        from contrail.capture.http.requests import report_request

        address, _, query = request.url.partition("?")
        scheme, _, rest = address.partition("://")
        if EXPANDED in scheme or EXPANDED in rest.partition("/")[0].rpartition("@")[2]:
            raise Unfollowed
        url = UNKNOWN_PART.sub("*", request.url if query else address)
        if scheme.lower() in ("http", "https"):
            method, _, sends_data, body, _, status = request
            report_request(self._recording, method, url, sent_data=sends_data, status=status, body=body)
        elif scheme.lower() not in ("file", "ftp", "sftp") or EXPANDED in address:
            raise Unfollowed
        elif file := locations.locate(url):
            (self._writes if request.sends_data else self._reads)(file, True)


def targets_on_disk(action: Action) -> list[str]:
    targets = list(action.use.writes)
    for copy in action.use.copies:
        is_folder = os.path.isdir(os.path.join(action.folder or "", copy.target))
        targets.append(os.path.join(copy.target, os.path.basename(copy.source)) if is_folder else copy.target)
    return targets


def known_paths(words: list[str], action: Action) -> Iterator[str]:
    for word in words:
        if word not in NO_FILE and EXPANDED not in word and "://" not in word and (action.folder or word[0] == "/"):
            yield os.path.normpath(os.path.join(action.folder or "", word))


def _child(folder: FileId, name: str) -> FileId:
    path = os.path.join(folder.name, name)
    return FileId(folder.namespace, path if folder.name != "/" or "://" not in folder.namespace else path.lstrip("/"))


def _below(folder: str) -> list[str]:
    paths = (os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names)
    found = sorted(islice(paths, MAX_FILES + 1))
    if len(found) > MAX_FILES:
        raise Unfollowed
    return found


def _members(archive: str) -> list[str] | None:
    import tarfile
    import zipfile

    try:
        if zipfile.is_zipfile(archive):
            with zipfile.ZipFile(archive) as zipped:
                return [name for name in zipped.namelist() if not name.endswith("/")]
        if os.path.isfile(archive) and os.path.getsize(archive) <= MAX_LISTED_BYTES:
            with tarfile.open(archive) as packed:
                return [member.name for member in packed if member.isfile()]
    except (OSError, EOFError, tarfile.TarError, zipfile.BadZipFile):
        pass
    return None


def _has_content(path: str) -> bool:
    return os.path.isfile(path) and os.path.getsize(path) > 0
