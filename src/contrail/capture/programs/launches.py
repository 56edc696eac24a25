"""One program that the task starts: set its shells up to report, and tell the recording what it did once it ends."""

import os
import shutil
import stat
import time
from collections.abc import Mapping

from contrail.capture import children, recorder, reports
from contrail.capture.fingerprint import script_files
from contrail.capture.journal import JournalWriter
from contrail.capture.programs import dash, replies
from contrail.capture.programs.following import Follower, Outcome
from contrail.capture.programs.outcomes import report_outcomes
from contrail.capture.programs.records import read_records
from contrail.capture.programs.trace_file import TraceFile
from contrail.capture.recording import Recording
from contrail.model.gaps import ANYWHERE, LOCAL_FILES, Gap
from contrail.shell.code_files import MAX_CODE_BYTES, CodeFiles
from contrail.shell.reader import Reader, read_command
from contrail.shell.script_reader import SHELL_OPTIONS
from contrail.shell.scripts import ScriptsOnDisk
from contrail.shell.splitting import MAX_SCRIPT_CHARACTERS
from contrail.shell.state import State
from contrail.shell.uses import Unfollowed

TRACE = "CONTRAIL_TRACE"
BASH_BOOT = os.path.join(children.BOOT_FOLDER, "trace.bash")
LINGERING_SECONDS = 0.25
"""How long to wait for what outlives its shell by a moment, as the `tee` of `exec > >(tee log)` does."""

_NOT_SEEN_TO_END = Gap("started a program that was not seen to end", "program", None, (ANYWHERE, LOCAL_FILES))


class Launch:
    def __init__(self, recording: Recording, words: list[str], folder: str, environment: Mapping[str, str]) -> None:
        self.recording = recording
        self.words = words
        """What is really started, which for dash is not what the task gave."""
        self.variables: dict[str, str] = {}
        """To add to the program's environment."""
        self.trace: TraceFile | None = None
        self._input_text: str | None = None
        self.input_file: str | None = None
        self._given = words
        self._replies: replies.Replies | None = None
        self._state = State(os.path.abspath(folder), environment, input_text=self._input)
        self._scripts = ScriptsOnDisk(environment.get("PATH"))
        self._reporting = [environment.get(children.SELF_REPORTING, "")]
        self._rewritten: dash.Rewritten | None = None
        self._started = time.time_ns()
        self._code = CodeFiles(self._scripts)
        self._token = f"launch {os.getpid()} {time.monotonic_ns()}"

    def prepare(self) -> bool:
        """Whether there is more to learn at its end. If not, all is reported here."""
        shells: list[str] = []

        def will_report(file: str | None, script: str) -> bool:
            shells.append(script)
            return True

        reader = Reader(self._scripts, self._reporting, will_report)
        reader.run(self._given, self._state._replace(input_text=lambda: ""))
        self._code = reader.code
        self.recording.add(reports.Concealed(reader.verdict.values))
        if not shells and not reader.verdict.actions:
            self._report([Outcome(reader.verdict, None)], reader)
            return False
        self._report_code()
        if shells and self.recording.folder:
            self._ask_for_reports(self.recording.folder, shells[0])
        elif self.recording.folder:
            self._ask_for_replies(self.recording.folder)
        if isinstance(self.recording.destination, JournalWriter):  # a child may end without a word
            self.recording.add(reports.Connected(_NOT_SEEN_TO_END, frozenset({self._token})))
        return True

    def _ask_for_reports(self, folder: str, script: str) -> None:
        try:
            self.trace = TraceFile(folder)
        except OSError:
            return
        self.variables = {TRACE: str(self.trace.descriptor), "BASH_ENV": BASH_BOOT}
        users_own = self._state.environment.get("BASH_ENV", BASH_BOOT)
        if users_own != BASH_BOOT:
            self.variables["CONTRAIL_BASH_ENV"] = users_own
        if "$" in users_own or "`" in users_own:  # bash expands it, and we could not
            self.variables = {}
        may_ask = replies.can_ask()
        if may_ask:
            self._replies = replies.Replies(folder)
            self.variables[replies.PREFIX_VARIABLE] = self._replies.prefix
        start = self._as_dash_text()
        self._rewritten = dash.rewrite(start[0][0], script, self.trace.descriptor, may_ask=may_ask) if start else None
        if start and self._rewritten:
            self.words = [*start[0], self._rewritten.text, *start[1]]

    def _ask_for_replies(self, folder: str) -> None:
        """Where the task starts curl or psql itself."""
        place, name = os.path.split(self._given[0])
        search = os.path.join(self._state.folder or "", place)
        if not place:
            search = os.pathsep.join(os.get_exec_path(self._state.environment))
        if name in replies.PROGRAMS and shutil.which(name, path=search) and replies.can_ask():
            self._replies = replies.Replies(folder)
            self.words = [os.path.join(replies.FOLDER, name), *self._given[1:]]
            self.variables[replies.PREFIX_VARIABLE] = self._replies.prefix
            self.variables[replies.ASKED_VARIABLE] = f"{replies.ROOT}:{search}"

    def _as_dash_text(self) -> tuple[list[str], list[str]] | None:
        """The words before and after the script, for a start of dash that takes the script as `-c` text."""
        words = self._given
        path = self._state.path(words[0]) if "/" in words[0] else self._scripts.find_program(words[0])
        first_line = (self._scripts.read(path or "", 256) or b"").partition(b"\n")[0]
        if first_line.startswith(b"#!") and os.access(path or "", os.X_OK) and "/" in words[0]:
            interpreter = os.fsdecode(first_line[2:]).split()
            words = [*(interpreter[1:] if interpreter[:1] == ["/usr/bin/env"] else interpreter), *words]
            path = shutil.which(words[0], path=self._state.environment.get("PATH"))
        parsed = SHELL_OPTIONS.parse(words[1:], stop_at_operand=True)
        if not path or os.path.basename(os.path.realpath(path)) != "dash" or not parsed or not parsed.operands:
            return None
        before = [path, *words[1 : -len(parsed.operands)]]
        if parsed.has("-s -v") or "verbose" in before or before[-1] == "--":
            return None
        if parsed.has("-c"):
            return before, parsed.operands[1:] or [words[0]]  # its `$0`
        # Every user may read a process's arguments, so a private script must not become one.
        file = self._state.path(parsed.operands[0]) or ""
        content = self._scripts.read(file, MAX_SCRIPT_CHARACTERS + 1)
        if not content or b"\0" in content or not os.stat(file).st_mode & stat.S_IROTH:
            return None
        return [*before, "-c"], parsed.operands

    def note_input(self, given: str | bytes) -> None:
        if len(given) <= MAX_CODE_BYTES:
            self._input_text = given if isinstance(given, str) else given.decode(errors="replace")

    def _input(self) -> str:
        if self.input_file:
            return self._code.text_of(self._state, self.input_file)
        if self._input_text is None:
            raise Unfollowed
        return self._input_text

    def abandon(self) -> None:
        """The program could not be started."""
        if self.trace:
            self.trace.take()
        self._ended()

    def finish(self, status: int | None) -> None:
        """`status` is None where the program's end was not seen."""
        is_over = status is not None and not (self.trace and self.trace.is_in_use(LINGERING_SECONDS))
        content = self.trace.take() if self.trace else b""
        records, is_whole = read_records(content or b"")
        is_complete = is_over and is_whole and content is not None
        today = time.localtime()
        is_same_day = today[:3] == time.localtime(self._started / 1e9)[:3]
        day = today if is_same_day and self._state.environment.get("TZ") == os.environ.get("TZ") else None

        follower = Follower(
            self._scripts, self._reporting, records, self._rewritten, day, is_complete=is_complete, is_over=is_over
        )
        self._code = follower.reader.code
        state = self._state if status is not None else self._state._replace(certainty="possible")
        outcomes = follower.outcomes(self._given, state, status)
        if self._replies and status is not None:
            self._take_replies(outcomes, self._replies)
        self._report(outcomes, follower.reader)
        if status:  # the error may quote commands that never ran
            values = read_command(self._given, self._state.folder or "/", self._scripts).values
            self.recording.add(reports.Concealed(values))
        self._ended()

    def _take_replies(self, outcomes: list[Outcome], kept: replies.Replies) -> None:
        for verdict, _, asked in outcomes:
            for position, action in enumerate(verdict.actions if asked else ()):
                words = kept.of(asked) if os.path.basename(action.program) in replies.PROGRAMS else None
                if words is not None:
                    use = replies.with_replies(action.use, words, action.folder or "")
                    verdict.actions[position] = action._replace(use=use, has_replied=bool(words))

    def _ended(self) -> None:
        if self._replies:
            self._replies.remove()
        if isinstance(self.recording.destination, JournalWriter):
            self.recording.add(reports.Explained(self._token))

    def report_unfollowed(self) -> None:
        """For a start whose end will not be seen, as that of `os.execv`."""
        reader = Reader(self._scripts, self._reporting, leaves_no_traces=True)
        reader.run(self._given, self._state._replace(certainty="possible"))
        self._report([Outcome(reader.verdict, None)], reader, is_ahead=True)

    def _report(self, outcomes: list[Outcome], reader: Reader, *, is_ahead: bool = False) -> None:
        self._report_code()
        with recorder.paused():
            report_outcomes(self.recording, outcomes, reader.code, None if is_ahead else self._started)

    def _report_code(self) -> None:
        read = zip(self._scripts.paths, self._scripts.texts, strict=True)
        texts = [text for path, text in read if not self._code.may_hold_values(path)]
        if texts:  # they spell out the names of their files
            self.recording.add(reports.Names(texts))
        for path in script_files.of_command(self._given, self._state.folder or "/", self._scripts):
            self.recording.add(reports.UsedCode(path))
