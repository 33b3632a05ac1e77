import copy
import json
import re
import sys
import tomllib

import botocore.compat
import botocore.session
import pytest
from botocore.endpoint_provider import EndpointProvider
from botocore.model import ServiceModel
from botocore.parsers import create_parser
from botocore.serialize import create_serializer
from botocore.utils import ArgumentGenerator
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from layers.core.assemble import (
    AWS_SERVICES,
    PLAIN_JSON,
    WITH_PLAIN_ENDPOINTS,
    assemble,
    names_in,
    with_documents,
    with_only,
    without_documentation,
)
from tidings_cli.local.wiring import PROJECT

LOCK = (PROJECT / "layers/core/requirements.txt").read_text()


def test_the_lock_has_each_library_of_the_layer_at_a_version_that_the_project_allows():
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text())
    allowed = {each.name: each.specifier for each in map(Requirement, project["project"]["dependencies"])}
    locked = dict(re.findall(r"^([\w-]+)==(\S+)", LOCK, re.MULTILINE))

    for library in map(Requirement, project["dependency-groups"]["layer"]):
        assert locked[canonicalize_name(library.name)] in allowed[library.name], "run `make lock`"


def test_only_the_command_has_the_library_that_aws_login_needs():
    assert botocore.compat.HAS_CRT
    assert "awscrt" not in LOCK


def test_the_lock_names_no_registry():
    assert "://" not in LOCK


def test_the_layer_keeps_the_model_of_each_service_that_the_code_calls():
    source = "".join(path.read_text() for path in (PROJECT / "layers/core/tidings").rglob("*.py"))
    called = set(re.findall(r'(?:client|sender)\("([a-z0-9-]+)"\)', source))

    assert {"dynamodb", "sesv2"} <= called <= AWS_SERVICES


@pytest.mark.parametrize("service", sorted(AWS_SERVICES))
def test_a_trimmed_model_keeps_its_errors_and_all_that_each_named_call_needs(service):
    whole = botocore.session.Session().get_component("data_loader").load_service_model(service, "service-2")
    trimmed = with_only(whole, names_in(PROJECT / "layers/core/tidings"))
    before, after = ServiceModel(whole), ServiceModel(trimmed)
    example = ArgumentGenerator(use_member_names=True).generate_skeleton

    assert 0 < len(after.operation_names) < len(before.operation_names)
    assert {shape.name for shape in after.error_shapes} == {shape.name for shape in before.error_shapes}
    for name in after.operation_names:
        for side in ("input_shape", "output_shape"):
            old, new = (getattr(model.operation_model(name), side) for model in (before, after))
            assert (new and example(new)) == (old and example(old))


def test_the_build_stops_rather_than_compile_with_another_python(tmp_path, monkeypatch):
    monkeypatch.setattr(sys.implementation, "cache_tag", "cpython-311")
    with pytest.raises(SystemExit, match="must be compiled by cpython-313"):
        assemble(tmp_path)


@pytest.mark.parametrize("service", WITH_PLAIN_ENDPOINTS)
def test_a_service_without_its_rules_has_the_endpoint_that_they_give(service):
    session = botocore.session.Session()
    loader = session.get_component("data_loader")
    rules = EndpointProvider(loader.load_service_model(service, "endpoint-rule-set-1"), loader.load_data("partitions"))

    for region in ("us-east-1", "eu-central-2", "ap-southeast-7", "eu-new-9", "us-gov-west-1", "cn-north-1"):
        client = session.create_client(service, region, aws_access_key_id="a", aws_secret_access_key="b")
        assert client.meta.endpoint_url == rules.resolve_endpoint(Region=region).url


def test_an_item_is_the_same_on_the_wire_whether_or_not_botocore_walks_it():
    model = botocore.session.Session().get_component("data_loader").load_service_model("dynamodb", "service-2")
    item = {"pk": {"S": "é"}, "n": {"N": "1.5"}}
    put = {"TableName": "t", "Item": item, "ExpressionAttributeValues": item, "ExpressionAttributeNames": {"#a": "b"}}
    requests = {
        "TransactWriteItems": {"TransactItems": [{"Put": put}, {"Update": {"Key": item}}]},
        "BatchGetItem": {"RequestItems": {"t": {"Keys": [item]}}},
        "BatchWriteItem": {"RequestItems": {"t": [{"PutRequest": {"Item": item}}, {"DeleteRequest": {"Key": item}}]}},
        "BatchExecuteStatement": {"Statements": [{"Statement": "s", "Parameters": list(item.values())}]},
    }
    reply = {"Items": [item], "LastEvaluatedKey": item}

    for each in map(ServiceModel, (model, with_documents(copy.deepcopy(model), PLAIN_JSON["dynamodb"]))):
        for name, request in requests.items():
            sent = create_serializer("json", False).serialize_to_request(request, each.operation_model(name))
            assert json.loads(sent["body"]) == request
        response = {"status_code": 200, "headers": {}, "body": json.dumps(reply).encode()}
        assert create_parser("json").parse(response, each.operation_model("Query").output_shape).items() > reply.items()


@pytest.mark.parametrize("service", sorted(PLAIN_JSON))
def test_no_plain_shape_has_a_member_that_botocore_would_rename_or_convert(service):
    loader = botocore.session.Session().get_component("data_loader")
    shapes = loader.load_service_model(service, "service-2")["shapes"]
    left, seen = list(PLAIN_JSON[service]), set()
    while left:
        seen.add(name := left.pop())
        text = json.dumps(json.loads(json.dumps(shapes[name]), object_hook=without_documentation))
        assert not re.search(r'"(locationName|jsonvalue|idempotencyToken|timestamp)"', text), name
        left += set(re.findall(r'"shape": "(\w+)"', text)) - seen

    never_sent = {"BinaryAttributeValue", "Binary", "RawAttachmentData"}
    assert {name for name in seen if shapes[name]["type"] == "blob"} <= never_sent
