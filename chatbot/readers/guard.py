"""Which addresses a page may be read from: public ones, and the hosts that the user allows."""

import ipaddress
import re
import socket
from collections.abc import Collection
from contextlib import suppress

from chatbot.errors import ChatbotError

# IPv6 ranges that carry an IPv4 address in their last four bytes.
_WRAPPERS = [ipaddress.ip_network(n) for n in ("::ffff:0:0/96", "64:ff9b::/96", "::/96")]
# Some VPNs answer every name with a stand-in from this range, and look it up at their far end.
_STAND_INS = ipaddress.ip_network("198.18.0.0/15")
_PRIVATE_NAME = re.compile(
    r"^[^.]*$|\.(\d[^.]*|local(host|domain)?|lan|internal|intranet|corp|home|private|arpa|svc)$"
)


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        if any(ip in wrapper for wrapper in _WRAPPERS):
            return is_public(str(ipaddress.IPv4Address(ip.packed[-4:])))
        if ip.sixtofour or ip.teredo or ip.is_site_local or ip.is_reserved:
            return False
    return ip.is_global and not ip.is_multicast


def resolve(host: str, port: int, allowed: Collection[str], proxied: bool = False) -> list[str]:
    """The addresses to connect to. Looking the name up again could give others.

    Where only a proxy or a VPN knows the real address, the name itself is judged.
    """
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError, OverflowError) as error:
        if not proxied:
            raise ChatbotError(f"Cannot find the host {host}. Check it and the network.") from error
        found = []
    addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
    if {host, f"[{host}]", f"{host}:{port}", f"[{host}]:{port}"} & set(allowed):
        return addresses
    stand_ins = [address for address in addresses if ipaddress.ip_address(address) in _STAND_INS]
    if stand_ins:  # such a VPN's IPv6 answers are made up too, and look private
        addresses = [address for address in addresses if ":" not in address]
    real = [address for address in addresses if address not in stand_ins]
    if not all(map(is_public, real)) or ((stand_ins or not real) and _looks_private(host)):
        raise ChatbotError(
            f"{host} is a private address. To read it, add it to CHATBOT_ALLOW_HOSTS."
        )
    return addresses


def _looks_private(host: str) -> bool:
    """Also a name such as 10-0-0-1.example.com: some services resolve it to what it spells."""
    for spelled in re.findall(r"(?<!\d)(?=(\d{1,3}(?:[.-]\d{1,3}){3})(?!\d))", host):
        with suppress(ValueError):
            if not is_public(spelled.replace("-", ".")):
                return True
    return bool(_PRIVATE_NAME.search(host.lower().rstrip(".")))
