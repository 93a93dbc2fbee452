"""How an address is reached: through which proxy, and trusting which certificates."""

import ipaddress
import os
import re
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from chatbot.errors import ChatbotError, cause
from chatbot.text import is_nearby

if TYPE_CHECKING:
    import ssl

_PROXY = re.compile(r"(https?|socks5h?)://([^\s/?#]*@)?([\w.-]+|\[[\da-fA-F:.]+\])(:\d{1,5})?/?")


def connection(url: str) -> dict[str, Any]:
    """Arguments for a client or a transport of httpx or httpx2."""
    secure = urlsplit(url).scheme == "https"
    verify = _certificates(secure, os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))
    return {"proxy": proxy_for(url), "verify": verify, "trust_env": False}


def proxy_for(url: str) -> str | None:
    from urllib.request import getproxies

    proxies, setting = getproxies(), _setting(url)
    if not setting or _is_direct(url, proxies.get("no", "")):
        return None
    scheme, _, rest = proxies[setting].strip().rpartition("://")
    proxy = f"{re.sub('^socks$', 'socks5', scheme.lower()) or 'http'}://{rest}"
    if not (parts := _PROXY.fullmatch(proxy)) or int((parts[4] or ":0")[1:]) > 65535:
        # The value is not shown: it may hold a password.
        raise ChatbotError(
            f"{setting.upper()}_PROXY cannot be used. Write it as http://HOST:PORT or "
            "socks5://HOST:PORT, with any USER:PASSWORD@ before the host percent-encoded."
        )
    return proxy


def problem(error: BaseException, url: str) -> str | None:
    """What to tell the user, if a certificate or the proxy is why a request failed."""
    chain: list[BaseException] = []
    link: BaseException | None = error
    while link and link not in chain:
        chain.append(link)
        inner = link.exceptions[0] if isinstance(link, BaseExceptionGroup) else None
        link = inner or link.__cause__ or link.__context__
    host = urlsplit(url).hostname
    for link in reversed(chain):
        if type(link).__name__ == "SSLCertVerificationError":
            why = str(getattr(link, "verify_message", None) or cause(link)).rstrip(".")
            return (
                f"The certificate of {host} is not trusted ({why}). If your network has its own "
                "authority, add that to the system's certificates or name it in SSL_CERT_FILE."
            )
    for link in chain:
        refused = getattr(getattr(link, "response", None), "status_code", None) == 407
        failed = type(link).__name__ in ("ProxyError", "ConnectError", "ConnectTimeout")
        # httpx passes on the SOCKS library's own error when the proxy speaks something else.
        if (refused or failed or "socksio" in type(link).__module__) and (proxy := proxy_for(url)):
            why = "407 Proxy Authentication Required" if refused else cause(link).rstrip(".")
            place = urlsplit(proxy).netloc.rpartition("@")[2]
            return (
                f"Cannot reach {host} through the proxy {place} ({why}). "
                f"Check {_setting(url).upper()}_PROXY, or add the host to NO_PROXY."
            )
    return None


def _setting(url: str) -> str:
    from urllib.request import getproxies

    return next(filter(getproxies().get, (urlsplit(url).scheme, "all")), "")


def _is_direct(url: str, exceptions: str) -> bool:
    from urllib.request import proxy_bypass

    parts = urlsplit(url)
    host = (parts.hostname or "").rstrip(".")
    # A name without a dot is a neighbour's, such as another container's.
    if is_nearby(url) or not re.search("[.:]", host):
        return True
    if not exceptions:
        return bool(proxy_bypass(host))  # macOS and Windows keep their own list
    port = parts.port or (443 if parts.scheme == "https" else 80)
    for entry in re.findall(r"[^\s,;]+", exceptions.lower()):
        with suppress(ValueError):
            if ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip("[]"), strict=False):
                return True
        ending = "." + entry.rpartition("://")[2].strip("*./")
        if entry == "*" or f".{host}".endswith(ending) or f".{host}:{port}".endswith(ending):
            return True
    return False


@cache
def _certificates(secure: bool, file: str | None, folder: str | None) -> ssl.SSLContext:
    """Loaded once: it takes longer than a quick request."""
    import ssl

    if not secure:
        import truststore

        return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # loads if a redirect needs it
    if not (file or folder):
        import httpx2

        return httpx2.create_ssl_context()
    try:
        return ssl.create_default_context(cafile=file or None, capath=folder or None)
    except OSError as error:
        raise ChatbotError(f"SSL_CERT_FILE names {file}, which holds no certificates.") from error
