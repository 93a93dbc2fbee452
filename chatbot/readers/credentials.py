"""Files that hold keys or passwords, which nobody means to hand to a model with their folder."""

import os
import re
from contextlib import suppress

_CREDENTIAL_NAME = re.compile(
    r"id_(rsa|dsa|ecdsa|ed25519)(?!.*\.pub$).*|.*\.(env|pem|ppk|p8|p12|pfx|jks|keystore|kdbx|ovpn)"
    r"|.*\.(env\.\w+|tfvars|tfstate)|keys\.json"
    r"|[._]?(netrc|htpasswd|pgpass|kubeconfig|(git-)?credentials|npmrc|pypirc|envrc)(\.conf)?"
    r"|(.*[._-])?(credentials?|secrets?|tokens?|auth|service[_-]?account|access_?keys)([._-].*)?"
    r"\.(json|ya?ml|toml|ini|csv|xml|cfg|conf|properties)",
    re.IGNORECASE,
)
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----\s*(\\n)?[\w+/:,\s-]{40}")


def holds_credentials(path: str) -> bool:
    """By its name, or by a private key near its beginning."""
    if _CREDENTIAL_NAME.fullmatch(os.path.basename(path)):
        return True
    with suppress(OSError), open(path, "rb") as file:
        return bool(_PRIVATE_KEY.search(file.read(4096)))
    return False
