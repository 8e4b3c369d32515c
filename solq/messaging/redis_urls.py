"""One reading of SOLQ_REDIS_URL for both redis-py and Celery, whose defaults differ."""

from urllib.parse import parse_qsl, urlencode

from redis.connection import parse_url

from solq.errors import SolqError

SOCKET_OPTIONS = {
    "socket_connect_timeout": 2,
    "socket_timeout": 5,
    "socket_keepalive": True,
    "health_check_interval": 10,
}


def checked(url: str) -> str:
    """Spells out how TLS is verified, because Celery by default accepts any certificate."""
    if not url.startswith(("redis://", "rediss://")):
        raise SolqError("SOLQ_REDIS_URL must look like redis://:PASSWORD@HOST:6379/0.")
    try:
        options = parse_url(url)
    except ValueError as error:
        raise SolqError(f"SOLQ_REDIS_URL cannot be read: {error}") from None
    if url.startswith("redis://"):
        return url
    demand = options.get("ssl_cert_reqs", "required").lower().removeprefix("cert_")
    if demand not in ("required", "optional", "none"):
        raise SolqError("In SOLQ_REDIS_URL, ssl_cert_reqs must be required, optional or none.")
    by_name = demand != "none" and options.get("ssl_check_hostname", True)
    address, _, query = url.partition("?")
    spelled = {"ssl_cert_reqs": demand, "ssl_check_hostname": "true" if by_name else "false"}
    return f"{address}?{urlencode(dict(parse_qsl(query)) | spelled)}"
