"""Name the files that scp and rsync have copied as paramiko does: by the real host and the absolute path."""

import posixpath
import re
import subprocess

from contrail.capture import reports
from contrail.capture.programs.asking import ask
from contrail.capture.recording import Recording
from contrail.shell.splitting import EXPANDED
from contrail.shell.uses import Login, Unfollowed
from contrail.shell.verdict import Action

_ONLY_ASKS = ("-oBatchMode=yes", "-oPermitLocalCommand=no", "-oClearAllForwardings=yes")


def with_real_names(recording: Recording, action: Action) -> Action:
    def real(place: str) -> str:
        for login in action.use.logins:
            if place.startswith(f"{login.root}/"):
                return _real_url(recording, action, login, place.removeprefix(login.root))
        return place

    copies = [each._replace(source=real(each.source), target=real(each.target)) for each in action.use.copies]
    return action._replace(use=action.use._replace(copies=copies))


def _real_url(recording: Recording, action: Action, login: Login, path: str) -> str:
    """A host may be an alias in SSH's settings, which `ssh -G` reads without a connection."""
    settings = _answer(recording, action, login, "ssh", "-G")
    host, port = _field(settings, "hostname"), _field(settings, "port")
    root = f"sftp://[{host}]:{port}" if ":" in host else f"sftp://{host}:{port}"
    if not path.startswith("/~"):
        return root + path
    user, _, rest = path.removeprefix("/~").partition("/")
    if user:
        raise Unfollowed
    home = _field(_answer(recording, action, login, "sftp", "-b-"), "Remote working directory:")
    recording.add(reports.Names(home.split("/")))
    is_folder = posixpath.basename(rest) in ("", ".")
    return root + posixpath.normpath(posixpath.join(home, rest)).rstrip("/") + ("/" if is_folder else "")


def _answer(recording: Recording, action: Action, login: Login, *start: str) -> str:
    """Each is asked for once. A second login after a refusal could get the task's user locked out."""
    words = [*start, *_ONLY_ASKS, *login.options, "--", login.destination]
    key = "\0".join(words)
    if key not in recording.catalog_answers and EXPANDED not in key:
        try:
            recording.catalog_answers[key] = ask(words, action.folder, action.environment, "pwd\n")
        except (OSError, subprocess.SubprocessError, UnicodeError):
            recording.catalog_answers[key] = ""
    return str(recording.catalog_answers.get(key, ""))


def _field(answer: str, name: str) -> str:
    found = re.search(rf"(?m)^{name} (.+)$", answer)
    if found is None:
        raise Unfollowed
    return found[1]
