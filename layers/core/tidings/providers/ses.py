"""Sends email through Amazon SES v2.

SES builds the MIME message, which saves the sender much time. A message with files is built here instead, because SES
does not say how it writes a file's name, and takes no content type of over 78 characters.
"""

from collections.abc import Mapping
from dataclasses import replace
from email.utils import parseaddr
from typing import Any

from tidings.providers.base import Message
from tidings.providers.common.aws import AwsError, send_through_aws
from tidings.providers.common.documents import codes, list_at, text_at
from tidings.providers.common.mail import (
    Mail,
    MailOptions,
    MailProvider,
    bounce_news,
    literal,
    require_room,
    unverified_identity,
)
from tidings.providers.common.remote import REFERENCE_TAG
from tidings.rules.reports import AccountQuotas, News, Receipt, Result
from tidings.rules.vocabulary import Outcome

MOST_BYTES = 40_000_000


class Ses(MailProvider[MailOptions]):
    Options = MailOptions
    carries_files = carries_copies = True
    uses_aws_account = True
    knows_quotas = True

    def build(self, message: Message) -> tuple[Mail, dict[str, Any]]:
        mail = Mail.of(message, self.options)
        mail.require_ascii_addresses()
        destination = {"ToAddresses": (mail.to,), "CcAddresses": mail.cc, "BccAddresses": mail.bcc}
        parameters = {
            "FromEmailAddress": mail.sender.header(),
            "Destination": {field: list(addresses) for field, addresses in destination.items() if addresses},
            "Content": {"Raw": _raw_content(mail)} if mail.files else {"Simple": _content(mail)},
            "EmailTags": [{"Name": REFERENCE_TAG, "Value": message.reference}],
        }
        if mail.reply_to and not mail.files:
            parameters["ReplyToAddresses"] = [mail.reply_to.header()]
        if self.environment.configuration_set:
            parameters["ConfigurationSetName"] = self.environment.configuration_set
        return mail, parameters

    def attempt(self, request: tuple[Mail, dict[str, Any]]) -> Result:
        mail, parameters = request
        client = self.environment.aws_sender("sesv2")
        result = send_through_aws(lambda: client.send_email(**parameters), lambda error: _interpret(error, mail))
        return replace(result, expects_receipt=result.outcome is Outcome.OK and "ConfigurationSetName" in parameters)

    def account_quotas(self) -> AccountQuotas:
        quota = self.environment.aws_sender("sesv2").get_account().get("SendQuota", {})
        return AccountQuotas(_whole_limit(quota.get("MaxSendRate", -1)), _whole_limit(quota.get("Max24HourSend", -1)))

    @classmethod
    def read_event(cls, event: Mapping[str, Any]) -> list[Receipt]:
        if not (found := _news(event)):
            return []
        news, recipients, error = found
        reference = next((text_at(value) for value in list_at(event, "mail", "tags", REFERENCE_TAG)), None)
        message_id = text_at(event, "mail", "messageId") or None
        addresses = (parseaddr(text_at(each, "emailAddress") or text_at(each))[1] for each in recipients)
        return [
            Receipt(news, "email", reference or None, address, message_id, error) for address in addresses if address
        ]


def _raw_content(mail: Mail) -> dict[str, bytes]:
    from tidings.providers.common.mime import to_mime

    mime = to_mime(mail)
    require_room(len(mime), MOST_BYTES)
    return {"Data": mime}


def _content(mail: Mail) -> dict[str, Any]:
    def utf8(text: str) -> dict[str, str]:
        return {"Data": text, "Charset": "UTF-8"}

    content: dict[str, Any] = {"Subject": utf8(literal(mail.subject)), "Body": {"Text": utf8(mail.text)}}
    if mail.html:
        content["Body"]["Html"] = utf8(mail.html)
    if mail.headers:
        content["Headers"] = [{"Name": name, "Value": value} for name, value in mail.headers.items()]
    return content


def _whole_limit(quota: float) -> int | None:
    """Rounds a quota down, but not below one. Returns None for -1, which means unlimited, and for zero."""
    return max(1, int(quota)) if quota > 0 else None


def _interpret(error: AwsError, mail: Mail) -> Result:
    words = text_at(error.response, "Error", "Message").lower()
    if error.is_transient:
        return error.reply.failure(Outcome.TRANSIENT, error.code + (".daily_quota" if "daily" in words else ""))
    if error.code == "MessageRejected" and "not verified" in words:
        return unverified_identity(words, mail, codes("HTTP", error.reply.status, error.code))
    if error.code in ("BadRequestException", "MessageRejected") or error.reply.status == 413:
        # SES refuses some files by their names, and another provider may take those.
        return error.reply.failure(Outcome.DECLINED if mail.files else Outcome.PERMANENT, error.code)
    blames_sender = error.code == "MailFromDomainNotVerifiedException"
    return error.reply.failure(Outcome.MISCONFIGURED, error.code, blames_sender=blames_sender)


def _news(event: Mapping[str, Any]) -> tuple[News, list[Any], str | None] | None:
    """Returns what happened, to whom and why, or None if the event does not matter."""
    everyone = list_at(event, "mail", "destination")
    match text_at(event, "eventType") or text_at(event, "notificationType"):
        case "Send":
            return News.SENT, everyone, None
        case "Delivery":
            return News.DELIVERED, list_at(event, "delivery", "recipients") or everyone, None
        case "Bounce":
            bounce_type, subtype = text_at(event, "bounce", "bounceType"), text_at(event, "bounce", "bounceSubType")
            recipients = list_at(event, "bounce", "bouncedRecipients")
            return bounce_news(bounce_type, subtype), recipients, codes(bounce_type, subtype) or None
        case "Complaint" if text_at(event, "complaint", "complaintFeedbackType") != "not-spam":
            subtype = text_at(event, "complaint", "complaintSubType")
            recipients = list_at(event, "complaint", "complainedRecipients")
            if subtype.endswith("SuppressionList"):
                return News.COMPLAINED_BEFORE, recipients, codes("Complaint", subtype)
            return News.COMPLAINT, recipients, None
        case "Reject" | "Rendering Failure" as event_type:
            return News.SOFT_BOUNCE, everyone, event_type
    return None
