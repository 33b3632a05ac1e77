"""Finishes the layer once its libraries are installed: adds the service, trims botocore and compiles everything."""

import compileall
import gzip
import json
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
        *("AttributeMap", "PutItemInputAttributeMap", "ItemList", "Key", "KeyList", "PreparedStatementParameters"),
        *("ExpressionAttributeNameMap", "ExpressionAttributeValueMap"),
    ),
    "sesv2": ("Message",),
}
"""Shapes that are the same in Python as on the wire, since the service stores no bytes."""


def without_documentation(node: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in node.items() if not (key == "documentation" and isinstance(value, str))}


def with_documents(model: dict[str, Any], shapes: tuple[str, ...]) -> dict[str, Any]:
    """Marks shapes as documents, which botocore passes through as they are."""
    for name in model["shapes"].keys() & shapes:
        model["shapes"][name] = {"type": "structure", "members": {}, "document": True}
    return model


def write_compact(path: Path, document: Any) -> None:
    path.write_text(json.dumps(document, separators=(",", ":")))


def trim_botocore(data: Path) -> None:
    """A cold start parses these files whole, and most of their bulk is prose and other services."""
    for folder in data.iterdir():
        if folder.is_dir() and folder.name not in AWS_SERVICES:
            shutil.rmtree(folder)

    for packed in list(data.rglob("*.json.gz")):
        document = json.loads(gzip.decompress(packed.read_bytes()), object_hook=without_documentation)
        for parameter in document.get("clientContextParams", {}).values():
            parameter["documentation"] = ""  # botocore cannot make a client without it.
        write_compact(packed.with_suffix(""), document)
        packed.unlink()

    for service, shapes in PLAIN_JSON.items():
        for path in (data / service).glob("*/service-2.json"):
            write_compact(path, with_documents(json.loads(path.read_bytes()), shapes))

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
    trim_botocore(target / "botocore" / "data")
    # SAM's zip resets every date, which would make ordinary bytecode stale, and Lambda cannot write new bytecode.
    if not compileall.compile_dir(
        target, ddir="/opt/python", quiet=1, workers=0, invalidation_mode=PycInvalidationMode.UNCHECKED_HASH
    ):
        sys.exit("Some of the layer's modules did not compile.")


if __name__ == "__main__":
    assemble(Path(sys.argv[1]))
