"""Which addresses a page may be read from: public ones, and the hosts that the user allows."""

import ipaddress
import socket
from collections.abc import Collection

from chatbot.errors import ChatbotError

# IPv6 ranges that carry an IPv4 address in their last four bytes.
_WRAPPERS = [ipaddress.ip_network(n) for n in ("::ffff:0:0/96", "64:ff9b::/96", "::/96")]


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        if any(ip in wrapper for wrapper in _WRAPPERS):
            return is_public(str(ipaddress.IPv4Address(ip.packed[-4:])))
        if ip.sixtofour or ip.teredo or ip.is_site_local or ip.is_reserved:
            return False
    return ip.is_global and not ip.is_multicast


def resolve(host: str, port: int, allowed: Collection[str]) -> list[str]:
    """The addresses to connect to. Looking the name up again could give others."""
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError, OverflowError) as error:
        raise ChatbotError(f"Cannot find the host {host}. Check it and the network.") from error
    addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
    permitted = {host, f"[{host}]", f"{host}:{port}", f"[{host}]:{port}"} & set(allowed)
    if not permitted and not all(map(is_public, addresses)):
        raise ChatbotError(
            f"{host} is a private address. To read it, add it to CHATBOT_ALLOW_HOSTS."
        )
    return addresses
