import pytest

RULE = "broken-extractor"
EXTRACTION = "def _execute_extraction(self): return OperatorLineage()"


def names(result="['CopyOperator']", decorator="@classmethod"):
    return f"{decorator}\n    def get_operator_classnames(cls): return {result}"


def extractor(*methods, head="Copy(BaseExtractor)"):
    return f"class {head}:\n" + "".join(f"    {method}\n" for method in methods)


@pytest.mark.parametrize(
    ("code", "says"),
    [
        (extractor(names(), "def extract(self): return OperatorLineage()"), "Rename extract() to _execute_extraction"),
        (extractor(names(), "def extract_on_complete(self, ti): pass"), "Add _execute_extraction"),
        (extractor(EXTRACTION), "has no get_operator_classnames"),
        (extractor(EXTRACTION, names(decorator="")), "Add @classmethod"),
        (extractor(EXTRACTION, names("[]")), "names no operator"),
        (extractor(EXTRACTION, names("'CopyOperator'")), "Return ['CopyOperator']"),
        (extractor(EXTRACTION, names("[NAME]")) + "NAME = 'acme.CopyOperator'", "Return 'CopyOperator'"),
        (extractor(EXTRACTION, names("[BashOperator]")), "BashOperator.__name__"),
        (extractor(EXTRACTION, names(), "def __init__(self): pass"), "__init__(self, operator)"),
        (extractor(EXTRACTION, names(), "def __init__(self, operator, hook): pass"), "__init__(self, operator)"),
        (extractor(EXTRACTION, names(), "def extract_on_complete(self): pass"), "(self, task_instance)"),
        (extractor(names(), "def _execute_extraction(self): return {'inputs': []}"), "plain dict"),
        (
            extractor("pass", head="Middle(BaseExtractor)") + extractor(names(), head="Copy(Middle)"),
            "Copy has no _exec",
        ),
        (
            "import airflow.providers.openlineage.extractors.base as b\n"
            + extractor(names(), head="C(b.BaseExtractor)"),
            "C has",
        ),
    ],
)
def test_it_fires(findings, code, says):
    (finding,) = findings(code, RULE)
    assert finding.severity == "error" and says in finding.message


@pytest.mark.parametrize(
    "code",
    [
        extractor(names(), EXTRACTION),
        extractor(names("[BashOperator.__name__]", "@staticmethod"), EXTRACTION),
        extractor(names("load_names()"), EXTRACTION),
        extractor(names("cls.NAMES"), EXTRACTION),
        extractor(names(), "def _execute_extraction(self): return None", "def __init__(self, *args, **kwargs): pass"),
        extractor(EXTRACTION, head="Shared(BaseExtractor)") + extractor(names(), head="Copy(Shared)"),
        extractor(EXTRACTION, head="BaseSqlExtractor(BaseExtractor)"),
        "from acme import Mixin\n" + extractor(names(), head="Copy(Mixin, BaseExtractor)"),
        "from scraping import BaseExtractor\n" + extractor("def extract(self): pass"),
        "from airflow.providers.openlineage.extractors.base import DefaultExtractor as D\n"
        + extractor(names(), head="C(D)"),
    ],
)
def test_near_misses(findings, code):
    assert findings(code, RULE) == []


def test_a_base_in_another_file_is_followed(findings):
    files = {
        "acme/base_dag.py": extractor("def describe(self): pass", head="AcmeBase(BaseExtractor)"),
        "acme/copy.py": "from .base_dag import AcmeBase\n" + extractor(names(), head="Copy(AcmeBase)"),
    }
    assert [(each.file, each.line) for each in findings(files, RULE)] == [("acme/copy.py", 2)]
