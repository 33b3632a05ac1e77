"""Postmark, Resend and Mailgun. Each signs or guards its callbacks as the service does."""

import hmac
import json
import mimetypes
import re
import secrets
import time
from base64 import b64decode, b64encode
from datetime import UTC, datetime
from email import message_from_bytes
from io import BytesIO
from pathlib import PurePosixPath

from standardwebhooks import Webhook
from werkzeug.formparser import FormDataParser
from werkzeug.http import parse_options_header

from tests.providers.fakes.base import EMAIL, SENDER, Response
from tests.providers.fakes.http import HttpFake, KeyedFake

ADDRESS = r"[!#-'*+\--9=?A-Z^-~]+@[a-z0-9.-]+"
MAILBOX = rf'{ADDRESS}|("([^"\\\r\n]|\\.)*"|[^"<>,;@\r\n]*) <{ADDRESS}>'
POSTMARK_FIELDS = {"From", "To", "Cc", "Bcc", "ReplyTo", "Subject", "TextBody", "HtmlBody", "Headers", "Attachments"}
POSTMARK_OPTIONS = {"Metadata", "MessageStream", "TrackOpens", "TrackLinks"}
RESEND_FIELDS = {"from", "to", "cc", "bcc", "reply_to", "subject", "text", "html", "headers", "attachments", "tags"}


def login(user, password):
    return "Basic " + b64encode(f"{user}:{password}".encode()).decode()


def check_addresses(addresses):
    assert 1 <= len(addresses) <= 50 and all(re.fullmatch(ADDRESS, address) for address in addresses)


class MailApi(HttpFake):
    channel, address, content = "email", "ana@example.com", EMAIL
    verification_key = "whsec_" + b64encode(b"k" * 24).decode()

    def __init__(self):
        super().__init__()
        self.secrets = {self.kind: "api-key", f"{self.kind}-events": self.verification_key}
        self.options = {
            "from": SENDER,
            "api_key": {"secret": self.kind},
            "verification_key": {"secret": f"{self.kind}-events"},
            "base_url": self.url,
        }


class FakePostmark(MailApi):
    kind = "postmark"

    def read(self, request):
        assert request.path == "/email" and len(request.body) <= 10_000_000
        assert request.headers["x-postmark-server-token"] == "api-key"
        assert request.headers["content-type"] == request.headers["accept"] == "application/json"
        mail = json.loads(request.body)
        assert set(mail) <= POSTMARK_FIELDS | POSTMARK_OPTIONS
        check_addresses([each for field in ("To", "Cc", "Bcc") if field in mail for each in mail[field].split(",")])
        assert all(re.fullmatch(MAILBOX, mail[field]) for field in ("From", "ReplyTo") if field in mail)
        assert mail["From"] and (mail.get("TextBody") or mail["HtmlBody"])
        for line in (mail["Subject"], *(header["Name"] + header["Value"] for header in mail.get("Headers", []))):
            assert not re.search(r"[\r\n]", line)
        for file in mail.get("Attachments", []):
            assert file["Name"] and file["ContentType"] and b64decode(file["Content"], validate=True)
            assert file.get("ContentID", "cid:").startswith("cid:")
        assert all(len(name) <= 20 and len(value) <= 80 for name, value in mail["Metadata"].items())
        return mail

    def success(self):
        sent = {"To": self.address, "SubmittedAt": "2027-01-04T12:00:00Z", "MessageID": "m1"}
        return Response(200, sent | {"ErrorCode": 0, "Message": "OK"})

    def callback(self, event):
        """Returns the headers and the body of a callback that brings this event."""
        return {"authorization": login("tidings", self.verification_key)}, json.dumps(event).encode()


class FakeResend(MailApi, KeyedFake):
    kind = "resend"
    key_reused = Response(409, {"name": "invalid_idempotent_request"})

    def read(self, request):
        assert request.path == "/emails" and request.headers["user-agent"]
        assert request.headers["authorization"] == "Bearer api-key"
        assert request.headers["content-type"] == "application/json"
        mail = json.loads(request.body)
        assert set(mail) <= RESEND_FIELDS
        check_addresses([each for field in ("to", "cc", "bcc") for each in mail.get(field, [])])
        assert all(re.fullmatch(MAILBOX, mail[field]) for field in ("from", "reply_to") if field in mail)
        assert mail["from"] and (mail.get("text") or mail["html"])
        assert not any(re.search(r"[\r\n]", line) for line in (mail["subject"], *mail.get("headers", {}).values()))
        for file in mail.get("attachments", []):
            assert b64decode(file["content"], validate=True)
            by_name = mimetypes.types_map.get(PurePosixPath(file["filename"]).suffix)
            assert not by_name or file.get("content_type", by_name).startswith(by_name), "Resend would drop this"
        assert all(re.fullmatch(r"[\w-]{1,256}", text, re.ASCII) for tag in mail["tags"] for text in tag.values())
        return mail

    def success(self):
        return Response(200, {"id": "m1"}, {"content-type": "application/json"})

    def callback(self, event):
        body, now = json.dumps(event), datetime.now(UTC)
        signature = Webhook(self.verification_key).sign("msg_1", now, body)
        timestamp = str(int(now.timestamp()))
        return {
            "svix-id": "msg_1",
            "svix-timestamp": timestamp,
            "svix-signature": f"v1,b2xk {signature}",
        }, body.encode()


class FakeMailgun(MailApi):
    kind = "mailgun"

    def read(self, request):
        domain = re.fullmatch(r"/v3/([a-z0-9.-]+)/messages\.mime", request.path)[1]
        assert request.headers["authorization"] == login("api", "api-key")
        media_type, parameters = parse_options_header(request.headers["content-type"])
        assert media_type == "multipart/form-data"
        _, form, files = FormDataParser(silent=False).parse(BytesIO(request.body), media_type, None, parameters)
        assert all(name == "to" or name.startswith(("o:", "v:")) for name in form) and list(files) == ["message"]
        check_addresses(form["to"].split(","))
        with files["message"].stream as stream:
            mime = stream.read()
        assert message_from_bytes(mime)["From"] and max(map(len, mime.split(b"\r\n"))) <= 998
        return form.to_dict() | {"domain": domain, "mime": mime}

    def success(self):
        return Response(200, {"id": "<m1>", "message": "Queued. Thank you."})

    def callback(self, event):
        timestamp, token = str(int(time.time())), secrets.token_hex(25)
        signature = hmac.new(self.verification_key.encode(), (timestamp + token).encode(), "sha256").hexdigest()
        signed = {"timestamp": timestamp, "token": token, "signature": signature}
        return {}, json.dumps({"signature": signed, "event-data": event}).encode()
