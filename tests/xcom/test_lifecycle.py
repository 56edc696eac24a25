import pytest

from contrail.storage.paths import BasePath
from contrail.xcom.errors import XComError
from contrail.xcom.lifecycle import lifecycle_rule


def test_s3_takes_the_rule_which_covers_old_versions_and_delete_markers(minio, bucket):
    rule = lifecycle_rule(BasePath.parse(f"s3://aws@{bucket}/xcom"), 30, ["a", "b"])
    minio.client().put_bucket_versioning(Bucket=bucket, VersioningConfiguration={"Status": "Enabled"})
    minio.client().put_bucket_lifecycle_configuration(Bucket=bucket, LifecycleConfiguration=rule)
    rules = minio.client().get_bucket_lifecycle_configuration(Bucket=bucket)["Rules"]
    assert [
        (rule["Filter"]["Prefix"], rule["Expiration"], rule.get("NoncurrentVersionExpiration")) for rule in rules
    ] == [
        ("xcom/a/", {"Days": 30}, {"NoncurrentDays": 1}),
        ("xcom/a/", {"ExpiredObjectDeleteMarker": True}, None),
        ("xcom/b/", {"Days": 30}, {"NoncurrentDays": 1}),
        ("xcom/b/", {"ExpiredObjectDeleteMarker": True}, None),
    ]


def test_ids_of_rules_differ_however_long_the_path():
    rules = lifecycle_rule(BasePath.parse(f"s3://bucket/{'x' * 300}"), 30, ["a", "b"])["Rules"]
    assert [len(each) for each in {rule["ID"] for rule in rules}] == [255] * 4


def test_other_clouds_rules_cover_the_base_path_alone_and_its_old_versions():
    google = lifecycle_rule(BasePath.parse("gs://bucket/xcom"), 7, [])["rule"]
    (azure,) = lifecycle_rule(BasePath.parse("abfs://container/xcom"), 7, [])["rules"]
    assert [rule["condition"] for rule in google] == [
        {"age": 7, "matchesPrefix": ["xcom/"]},
        {"daysSinceNoncurrentTime": 1, "matchesPrefix": ["xcom/"]},
    ]
    assert azure["definition"]["filters"]["prefixMatch"] == ["container/xcom/"]
    assert azure["definition"]["actions"]["version"] == {"delete": {"daysAfterCreationGreaterThan": 7}}


@pytest.mark.parametrize(("path", "message"), [("s3://bucket", "everything in it"), ("/xcom", "no lifecycle rules")])
def test_rule_that_would_be_harmful_or_useless_is_refused(path, message):
    with pytest.raises(XComError, match=message):
        lifecycle_rule(BasePath.parse(path), 7, [])
