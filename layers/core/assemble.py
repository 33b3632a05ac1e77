"""Finishes the layer once its libraries are installed: adds the service, trims botocore and compiles everything."""

import compileall
import gzip
import json
import re
import shutil
import sys
from pathlib import Path
from py_compile import PycInvalidationMode
from typing import Any

RUNTIME = "cpython-313"
AWS_SERVICES = {
    "apigatewaymanagementapi",
    "dynamodb",
    "events",
    "lambda",
    "pinpoint-sms-voice-v2",
    "s3",
    "sesv2",
    "sns",
    "sqs",
    "ssm",
}
"""The only services that a deployed function can make a client for."""
WITH_PLAIN_ENDPOINTS = ("dynamodb", "sesv2", "sqs")
"""Without a service's rules, botocore finds its region's endpoint once, and not again for each request."""
PLAIN_JSON = {
    "dynamodb": (
        *("AttributeMap", "PutItemInputAttributeMap", "ItemList", "Key"),
        *("ExpressionAttributeNameMap", "ExpressionAttributeValueMap"),
        *("BatchGetRequestMap", "BatchWriteItemRequestMap", "PartiQLBatchRequest", "TransactWriteItemList"),
    ),
    "sesv2": ("Message", "Destination", "MessageTagList"),
    "sqs": ("SendMessageBatchRequestEntryList", "SendMessageBatchResultEntryList"),
}
"""Shapes that are the same in Python as on the wire, since the service stores no bytes."""
CALLED_BY_BOTOCORE = {"createsession", "describeendpoints", "headbucket"}
"""It makes these calls by itself, to find a session, an endpoint or a bucket's region."""


def without_documentation(node: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in node.items() if not (key == "documentation" and isinstance(value, str))}


def with_documents(model: dict[str, Any], shapes: tuple[str, ...]) -> dict[str, Any]:
    """Marks shapes as documents, which botocore passes through as they are."""
    for name in model["shapes"].keys() & shapes:
        model["shapes"][name] = {"type": "structure", "members": {}, "document": True}
    return model


def names_in(package: Path) -> set[str]:
    """Returns each word of the source, spelled so that `put_item` matches the operation `PutItem` in lower case."""
    source = " ".join(path.read_text() for path in package.rglob("*.py"))
    return set(re.findall(r"\w+", source.replace("_", "").lower()))


def with_only(model: dict[str, Any], names: set[str]) -> dict[str, Any]:
    """Drops the operations that are not named, and the shapes that only they use. Every error is kept."""
    operations = {name: each for name, each in model["operations"].items() if name.lower() in names}
    shapes = {name: shape for name, shape in model["shapes"].items() if shape.get("exception")}
    while missing := set(re.findall(r'"shape": "(\w+)"', json.dumps([operations, shapes]))) - shapes.keys():
        shapes |= {name: model["shapes"][name] for name in sorted(missing)}
    return model | {"operations": operations, "shapes": shapes}


def write_compact(path: Path, document: Any) -> None:
    path.write_text(json.dumps(document, separators=(",", ":")))


def trim_botocore(data: Path, names: set[str]) -> None:
    """A cold start parses these files whole, and most of their bulk is prose, other services and other calls."""
    for folder in data.iterdir():
        if folder.is_dir() and folder.name not in AWS_SERVICES:
            shutil.rmtree(folder)

    for packed in list(data.rglob("*.json.gz")):
        document = json.loads(gzip.decompress(packed.read_bytes()), object_hook=without_documentation)
        for parameter in document.get("clientContextParams", {}).values():
            parameter["documentation"] = ""  # botocore cannot make a client without it.
        write_compact(packed.with_suffix(""), document)
        packed.unlink()

    for service in AWS_SERVICES:
        for path in (data / service).glob("*/service-2.json"):
            model = with_documents(json.loads(path.read_bytes()), PLAIN_JSON.get(service, ()))
            write_compact(path, with_only(model, names))

    for service in WITH_PLAIN_ENDPOINTS:
        for path in (data / service).glob("*/endpoint-rule-set-1.json"):
            path.unlink()

    prefixes = {json.loads(model.read_bytes())["metadata"]["endpointPrefix"] for model in data.rglob("service-2.json")}
    endpoints = json.loads((data / "endpoints.json").read_bytes())
    for partition in endpoints["partitions"]:
        partition["services"] = {name: hosts for name, hosts in partition["services"].items() if name in prefixes}
    write_compact(data / "endpoints.json", endpoints)


def assemble(target: Path) -> None:
    if sys.implementation.cache_tag != RUNTIME:
        sys.exit(f"The layer's bytecode must be compiled by {RUNTIME}, and this is {sys.implementation.cache_tag}.")
    left_out = shutil.ignore_patterns("__pycache__", "client")  # The client is for apps, and needs httpx.
    shutil.copytree(Path(__file__).parent / "tidings", target / "tidings", ignore=left_out)
    shutil.rmtree(target / "bin")
    (target / "dateutil/tz/win.py").unlink()  # It loads ctypes before it finds that this is not Windows.
    trim_botocore(target / "botocore" / "data", names_in(target / "tidings") | CALLED_BY_BOTOCORE)
    # SAM's zip resets every date, which would make ordinary bytecode stale, and Lambda cannot write new bytecode.
    if not compileall.compile_dir(
        target, ddir="/opt/python", quiet=1, workers=0, invalidation_mode=PycInvalidationMode.UNCHECKED_HASH
    ):
        sys.exit("Some of the layer's modules did not compile.")


if __name__ == "__main__":
    assemble(Path(sys.argv[1]))
