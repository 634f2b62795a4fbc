class LinkError(Exception):
    """A connection could not be made, or has ended."""


class Untrusted(LinkError):
    """The gateway's certificate is not the pinned one, or the authority does not vouch for it."""


class Unauthorized(LinkError):
    """The gateway does not take the token."""


class Malformed(LinkError):
    """The gateway broke the protocol."""


class OutboxFull(Exception):
    """Too many events wait for their verdicts."""


class Closed(Exception):
    """The client has been closed."""


class Refused(Exception):
    """A moving query was refused, or cannot go on."""
