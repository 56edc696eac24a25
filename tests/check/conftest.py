import os
import subprocess

import pytest


class Repository:
    """A real git repository, which is the working directory."""

    def __init__(self, root):
        self.root = root
        self.git("init", "--initial-branch", "main")

    def git(self, *arguments):
        identity = ["-c", "user.name=Tests", "-c", "user.email=tests@example.com"]
        subprocess.run(["git", *identity, *arguments], cwd=self.root, check=True, capture_output=True)

    def write(self, files):
        """None removes a file."""
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink() if content is None else path.write_bytes(content.encode())

    def commit(self, files):
        self.write(files)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", "Change")

    def start(self, files):
        self.commit(files)
        self.git("switch", "--create", "work")

    def edit(self, name, old, new):
        text = (self.root / name).read_text()
        assert old in text
        self.commit({name: text.replace(old, new)})


@pytest.fixture
def repository(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    (tmp_path / "repository").mkdir()
    monkeypatch.chdir(tmp_path / "repository")
    return Repository(tmp_path / "repository")
