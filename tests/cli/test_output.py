import json

import msgspec
import pytest

from contrail.cli.output import print_json
from contrail.support.json_pieces import json_pieces

LONG = [{"name": f"t[{number}]", "path": [[], {"column": None}]} for number in range(1201)]


@pytest.mark.parametrize("text", ["plain", "caf\u00e9 \u202e", "\x1b[2J\x7f", "\ud800"])
def test_json_is_indented_and_printable_however_long(text, capsys):
    answer = {"root": text, "first": [*LONG, text], "empty": [], "second": [[1]] * 1000, "truncated": False}
    print_json(answer)
    assert capsys.readouterr().out == json.dumps(answer, indent=2) + "\n"


def test_pieces_join_to_the_whole_text():
    answer = {"columns": LONG, "limited": False}
    pieces = list(json_pieces(answer, msgspec.json.encode))
    assert len(pieces) > 2
    assert b"".join(pieces) == msgspec.json.encode(answer)
