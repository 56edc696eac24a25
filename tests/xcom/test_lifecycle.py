import pytest

from contrail.storage.paths import BasePath
from contrail.xcom.errors import XComError
from contrail.xcom.lifecycle import lifecycle_rule


def test_s3_takes_the_rule(minio, bucket):
    rule = lifecycle_rule(BasePath.parse(f"s3://aws@{bucket}/xcom"), 30, ["a", "b"])
    minio.client().put_bucket_lifecycle_configuration(Bucket=bucket, LifecycleConfiguration=rule)
    rules = minio.client().get_bucket_lifecycle_configuration(Bucket=bucket)["Rules"]
    assert [(rule["Filter"]["Prefix"], rule["Expiration"]["Days"]) for rule in rules] == [
        ("xcom/a/", 30),
        ("xcom/b/", 30),
    ]


def test_other_clouds_rules_cover_the_base_path_alone():
    (google,) = lifecycle_rule(BasePath.parse("gs://bucket/xcom"), 7, [])["rule"]
    (azure,) = lifecycle_rule(BasePath.parse("abfs://container/xcom"), 7, [])["rules"]
    assert google["condition"] == {"age": 7, "matchesPrefix": ["xcom/"]}
    assert azure["definition"]["filters"]["prefixMatch"] == ["container/xcom/"]


@pytest.mark.parametrize(("path", "message"), [("s3://bucket", "everything in it"), ("/xcom", "no lifecycle rules")])
def test_rule_that_would_be_harmful_or_useless_is_refused(path, message):
    with pytest.raises(XComError, match=message):
        lifecycle_rule(BasePath.parse(path), 7, [])
