import random

import pytest

from contrail.shell.reader import read_command
from contrail.shell.scripts import ScriptsOnDisk
from contrail.shell.splitting import BARE_END, EXPANDED, split_commands


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("""a 'b c'"d"\\ e "" """, [["a", "b cd e", ""]]),
        ("a \"\\$x \\n\" '$y' $z", [["a", "$x \\n", "$y", f"{EXPANDED}$z{BARE_END}"]]),
        ("a b#c # d\ne", [["a", "b#c"], ["e"]]),
        ("a 4111>b 2>&1", [["a", "4111"]]),
        ("a <<-E | b\n\tc\n\tE\nd", [["a"], ["b"], ["d"]]),
        ("if a; then 'if' b; fi", [["a"], ["if", "b"], ["fi"]]),
    ],
)
def test_words(script, words):
    assert [command.words for command in split_commands(script)] == words


def test_no_text_breaks_the_reader_or_hides_a_first_command(tmp_path):
    parts = [*"()<>{}[]|&;'\"`$\\#=~*\n\r\0 ", "$(", "${", "((", "<<", "[[", "]]", ";;", "a"]
    parts += [f" {word} " for word in ("case", "in", "esac", "function", "env", "sh -c", "cd", "trap", "xargs", ".")]
    chance = random.Random(1)
    for _ in range(3000):
        script = "perl a\n" + "".join(chance.choices(parts, k=chance.randint(1, 12)))
        assert read_command(["sh", "-c", script], str(tmp_path), ScriptsOnDisk()).gaps, script
