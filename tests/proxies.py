"""Real proxies on loopback. Whatever host is asked for, they connect to one server of the test's.

with SocksProxy(provider, "user:password") as proxy:
    chatbot("basic", "hi", ALL_PROXY=proxy.url, OPENAI_BASE_URL="http://models.test/v1")
    assert proxy.asked == ["models.test:80"]
"""

import base64
import ipaddress
import select
import socket
import ssl
import threading
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from socketserver import ThreadingTCPServer
from urllib.parse import urlsplit


class Proxy:
    scheme = ""

    def __init__(self, server, login=None):
        """`server` is anything with a `url` on loopback."""
        self.port, self.login, self.asked = urlsplit(server.url).port, login, []
        self.tcp = ThreadingTCPServer(("127.0.0.1", 0), lambda client, *_: self._serve(client))
        self.tcp.daemon_threads = True
        user = f"{login}@" if login else ""
        self.url = f"{self.scheme}://{user}127.0.0.1:{self.tcp.server_address[1]}"
        threading.Thread(target=self.tcp.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.tcp.shutdown()
        self.tcp.server_close()

    def _serve(self, client):
        with suppress(OSError):
            self.greet(client)

    def relay(self, client, target, first=b""):
        self.asked.append(target)
        with socket.create_connection(("127.0.0.1", self.port)) as server:
            server.sendall(first)
            while True:
                ready = select.select([client, server], [], [])[0][0]
                if not (data := ready.recv(65536)):
                    return
                (server if ready is client else client).sendall(data)


class HttpProxy(Proxy):
    scheme = "http"

    def greet(self, client):
        head = b""
        while not head.endswith(b"\r\n\r\n"):
            if not (byte := client.recv(1)):
                return
            head += byte
        method, target, _ = head.decode().split(maxsplit=2)
        if self.login and base64.b64encode(self.login.encode()) not in head:
            client.sendall(b"HTTP/1.1 407 Who are you\r\nContent-Length: 0\r\n\r\n")
        elif method == "CONNECT":
            client.sendall(b"HTTP/1.1 200 Connected\r\n\r\n")
            self.relay(client, target)
        else:
            url = urlsplit(target)
            head = head.replace(f"http://{url.netloc}".encode(), b"", 1)
            # One request a connection, so that each is rewritten and counted.
            head = head.replace(b"Connection: keep-alive\r\n", b"")[:-2]
            head += b"Connection: close\r\n\r\n"
            self.relay(client, f"{url.hostname}:{url.port or 80}", head)


class SocksProxy(Proxy):
    scheme = "socks5"

    def greet(self, client):
        def read(count):
            return client.recv(count, socket.MSG_WAITALL)

        read(read(2)[1])
        client.sendall(b"\5\2" if self.login else b"\5\0")
        if self.login:
            known = read(read(2)[1]) + b":" + read(read(1)[0]) == self.login.encode()
            client.sendall(b"\1\0" if known else b"\1\1")
            if not known:
                return
        length = {1: 4, 4: 16}.get(read(4)[3])
        host = ipaddress.ip_address(read(length)) if length else read(read(1)[0]).decode()
        port = int.from_bytes(read(2))
        client.sendall(b"\5\0\0\1" + bytes(6))
        self.relay(client, f"{host}:{port}")


def secure(server, host, folder):
    """Makes a server of servers.py speak TLS as `host`. Returns the file for SSL_CERT_FILE."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, now, day = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC), timedelta(1)
    name, pem = x509.Name.from_rfc4514_string(f"CN={host}"), serialization.Encoding.PEM
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    draft = draft.add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
    certificate, key_file = folder / "certificate.pem", folder / "key.pem"
    certificate.write_bytes(draft.sign(key, hashes.SHA256()).public_bytes(pem))
    key_file.write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key_file)
    accept = server.http.get_request

    def accept_securely():
        client, address = accept()
        return context.wrap_socket(client, server_side=True), address

    server.http.get_request = accept_securely
    return certificate
