"""Defines the refusals. Each pairs a stable code with words that a person can act on, and never quotes message data."""


class Refusal(Exception):
    status = 400

    def __init__(self, code: str, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.errors = [(field, message)] if field else []


class Unauthorized(Refusal):
    status = 401


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404


class NotPossible(Refusal):
    status = 409


class TooLarge(Refusal):
    status = 413


class Invalid(Refusal):
    status = 422


class KeyReused(Invalid):
    def __init__(self) -> None:
        super().__init__("idempotency_conflict", "This idempotency key was already used with another body.")


class NotReady(Refusal):
    status = 503


class OverQuota(Refusal):
    status = 429

    def __init__(self, retry_after: float) -> None:
        super().__init__("quota_exceeded", "This API key is over its quota.")
        self.retry_after = retry_after


class MissingSecret(Exception):
    """Raised when a secret is not set. Its text is the secret's name."""
