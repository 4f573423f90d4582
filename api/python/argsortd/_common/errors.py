"""What a call raises when it has no result."""


class Error(Exception):
    """`code` is a stable name for the cause, and `detail` describes it. `status` is the HTTP status
    that goes with that, and None if no daemon replied."""

    def __init__(
        self,
        detail: str,
        status: int | None = None,
        request_id: str | None = None,
        code: str | None = None,
    ):
        super().__init__(detail, status, request_id, code)
        self.detail = detail
        self.status = status
        self.request_id = request_id
        self.code = code

    def __str__(self) -> str:
        is_from_library = self.code and not self.request_id
        has_reply = self.status and not is_from_library
        return f"{self.detail} (HTTP {self.status})" if has_reply else self.detail


class RequestError(Error):
    """The request was refused, and would be again."""


class DataError(RequestError, TypeError, ValueError):
    """The data has no order that the client can send exactly, so no request was made."""


class Unavailable(Error):
    """The daemon stayed busy or out of reach until the deadline."""
