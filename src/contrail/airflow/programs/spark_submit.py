"""Read a `spark-submit` command as Spark will, with the installation and the defaults behind it."""

import importlib.util
import re
import shutil
from functools import cached_property
from pathlib import Path

from contrail.airflow.programs.launch import Launch
from contrail.support.errors import ContrailError
from contrail.support.text_files import decode_in_task

_SWITCHES = frozenset({"-v", "--verbose", "--supervise", "--load-spark-defaults", "-S", "--silent"})
_STARTS_NO_DRIVER = frozenset({"--status", "--kill", "--version", "--help", "-h", "--remote"})
_PROPERTY_OF_OPTION = {
    "--jars": "spark.jars",
    "--packages": "spark.jars.packages",
    "--deploy-mode": "spark.submit.deployMode",
    "--driver-class-path": "spark.driver.extraClassPath",
    "--name": "spark.app.name",
}
_PROPERTY = re.compile(r"^[ \t]*([^\s#!=:][^\s=:]*)[ \t]*[=:]?(.*)$", re.MULTILINE)
_CONTINUATION = re.compile(r"(?<!\\)\\\n[ \t]*")


class Submit:
    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.options: dict[str, str] = {}
        self.conf: dict[str, str] = {}
        """The properties that the command itself sets."""
        words, position = launch.words, 1
        while position < len(words) and words[position].startswith("-"):
            option, has_value, value = words[position].partition("=")
            if not has_value and option not in _SWITCHES and position + 1 < len(words):
                position += 1
                value = words[position]
            position += 1
            if option in ("--conf", "-c"):
                key, _, setting = value.partition("=")
                self.conf[key] = setting
            else:
                self.options[option] = value
        self._end_of_options = position

    @property
    def starts_a_driver(self) -> bool:
        return not _STARTS_NO_DRIVER & self.options.keys()

    @property
    def application(self) -> str:
        return "".join(self.launch.words[self._end_of_options :][:1])

    def with_options(self, options: list[str]) -> list[str]:
        """The command with more options, which come last, since the last of a name counts."""
        return [*self.launch.words[: self._end_of_options], *options, *self.launch.words[self._end_of_options :]]

    def with_conf_changed(self, key: str, value: str) -> list[str]:
        """The command with another value for one of its `--conf` options. With none, Spark's defaults count again."""
        words = list(self.launch.words)
        position = words.index(f"{key}={self.conf[key]}")
        words[position - 1 : position + 1] = ["--conf", f"{key}={value}"] if value else []
        return words

    @cached_property
    def properties(self) -> dict[str, str]:
        """The properties in effect."""
        given = {name: self.options[option] for option, name in _PROPERTY_OF_OPTION.items() if option in self.options}
        return self.defaults | self.conf | given

    @cached_property
    def defaults(self) -> dict[str, str]:
        named = self.options.get("--properties-file")
        files = [Path(self.launch.folder, named)] if named else []
        if not named or "--load-spark-defaults" in self.options:
            folder = self.launch.environment.get("SPARK_CONF_DIR") or self.home / "conf"
            files.insert(0, Path(folder, "spark-defaults.conf"))
        texts = [decode_in_task(file.read_bytes()).replace("\r\n", "\n") for file in files if file.is_file()]
        found = _PROPERTY.findall(_CONTINUATION.sub("", "\n".join(texts)))
        return {key: re.sub(r"\\(\W)", r"\1", value.strip()) for key, value in found}

    @cached_property
    def home(self) -> Path:
        environment = self.launch.environment
        if environment.get("SPARK_HOME"):
            return Path(environment["SPARK_HOME"])
        homes = []
        program = shutil.which(self.launch.words[0], path=environment.get("PATH"))
        if program:
            prefix = Path(program).resolve().parent.parent
            homes += [prefix, *prefix.glob("lib/python*/site-packages/pyspark"), prefix / "lib" / "spark"]
        pyspark = importlib.util.find_spec("pyspark")
        if pyspark and pyspark.origin:
            homes.append(Path(pyspark.origin).parent)
        for home in homes:
            if (home / "jars").is_dir():
                return home
        raise ContrailError(
            "Spark's installation was not found, and its defaults must not be overridden. Set SPARK_HOME"
        )

    def jar_names(self, pattern: str) -> list[str]:
        """Those of the installation's own jars that match."""
        return [jar.name for jar in (self.home / "jars").glob(pattern)]
