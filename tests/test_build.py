import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_a_wheel_from_a_git_url_holds_the_web_app_without_node(tmp_path, monkeypatch):
    clone, programs = tmp_path / "clone", tmp_path / "bin"
    ignored = shutil.ignore_patterns("node_modules", "__pycache__", "static")
    for name in ("src", "web"):
        shutil.copytree(ROOT / name, clone / name, ignore=ignored)
    for name in ("pyproject.toml", "hatch_build.py", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, clone)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in (["init"], ["add", "."], [*author, "commit", "-m", "all"]):
        subprocess.run(["git", *arguments], cwd=clone, check=True, capture_output=True)
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    programs.mkdir()
    (programs / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(programs))

    pip = [tmp_path / "venv/bin/python", "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path]
    result = subprocess.run([*pip, f"git+{clone.as_uri()}"], capture_output=True, text=True)

    assert result.returncode == 0, result.stdout + result.stderr
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        page = wheel.read("contrail/web/static/index.html").decode()
        scripts = [name for name in wheel.namelist() if name.endswith(".js")]
        assert any(Path(name).name in page for name in scripts)
        assert "contrail/web/static/THIRD-PARTY-LICENSES.md" in wheel.namelist()
        assert not any("node_modules" in name for name in wheel.namelist())
