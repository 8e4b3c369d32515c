"""Where a webhook may be sent, and the key that signs it."""

import base64
import ipaddress
import socket
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address

import httpx

from solq.api_errors import APIError
from solq.settings import Settings, reveal

Address = IPv4Address | IPv6Address

REMEDY = "To allow it, add its host or network to SOLQ_WEBHOOK_ALLOW."
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ipaddress.ip_network("2000::/3")
_LOCALHOST = (IPv4Address("127.0.0.1"), IPv6Address("::1"))


def check_webhook(settings: Settings, url: str | None) -> None:
    """Raises `APIError` for a URL that cannot work. A name is resolved only on delivery."""
    if url is None:
        return
    signing_key(settings)
    try:
        parsed = httpx.URL(url)
        host = parsed.raw_host.decode()
        host.encode("idna")
        has_port = parsed.port is None or 0 < parsed.port < 2**16
        usable = parsed.scheme in ("http", "https") and host and has_port
    except (httpx.InvalidURL, ValueError):
        usable = False
    if not usable:
        raise _refusal("The webhook's URL must look like https://HOST/PATH.")
    spelled = _addresses_spelled_by(host)
    if spelled and not any(permits(settings.webhook_allow, host, each) for each in spelled):
        raise _refusal(f"The webhook's host, {host}, is not a public address. {REMEDY}")


def destination_of(settings: Settings, url: str | None) -> str | None:
    """Returns the checked URL of a batch or background response, or else the default URL."""
    try:
        check_webhook(settings, url or settings.webhook_url)
    except APIError as error:
        error.message += "" if url else " The URL comes from SOLQ_WEBHOOK_URL."
        raise
    return url or settings.webhook_url


def signing_key(settings: Settings) -> bytes:
    """Reads the secret as the `openai` package does. Raises `APIError` if there is none."""
    secret = reveal(settings.webhook_secret) or ""
    key = secret.encode()
    if secret.startswith("whsec_"):
        try:
            key = base64.b64decode(secret.removeprefix("whsec_") + "==")
        except ValueError:
            key = b""
    if not key:
        raise _refusal(
            "Webhooks are signed, so the API and the workers need a valid SOLQ_WEBHOOK_SECRET. "
            "Make one with: echo whsec_$(openssl rand -base64 32)"
        )
    return key


def permits(allowed: Sequence[str], host: str, address: Address) -> bool:
    """`allowed` holds host names, addresses and networks."""
    if isinstance(address, IPv6Address):
        address = address.ipv4_mapped or address
    for entry in allowed:
        if entry.lower().rstrip(".") == host.lower().rstrip("."):
            return True
        with suppress(ValueError):
            if address in ipaddress.ip_network(entry, strict=False):
                return True
    return _is_public(address)


def _is_public(address: Address) -> bool:
    if isinstance(address, IPv4Address):
        return address.is_global and not address.is_multicast
    # These forms carry an IPv4 address, which is where the packets end up.
    carried = IPv4Address(address.packed[-4:]) if address in _NAT64 else address.sixtofour
    return _is_public(carried) if carried else address in _GLOBAL_UNICAST and address.is_global


def _addresses_spelled_by(host: str) -> Sequence[Address]:
    host = host.rstrip(".")
    if host.rpartition(".")[2] == "localhost":
        return _LOCALHOST
    with suppress(ValueError):
        return [ipaddress.ip_address(host)]
    with suppress(OSError):  # Resolvers also read 2130706433 and 0x7f.1 as addresses.
        return [IPv4Address(socket.inet_aton(host))]
    return []


def _refusal(message: str) -> APIError:
    return APIError(400, "invalid_webhook", message, "webhook_url")
