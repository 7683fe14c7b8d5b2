"""The name under which a sender or voter is stored. Without the key, it cannot be traced to an address."""

import hashlib
import hmac

_KEYED = "k:"


class Senders:
    def __init__(self, key: bytes) -> None:
        self._key = key
        self.key_hash = self.keyed("which key")

    def of(self, client: str | None) -> str:
        # By way of the plain hash that formats 1 and 2 stored, so that their bans and votes can be carried over.
        return self.keyed(hashlib.sha256((client or "").encode(errors="replace")).hexdigest()[:16])

    def keyed(self, stored: str) -> str:
        if stored.startswith(_KEYED):
            return stored
        return _KEYED + hmac.digest(self._key, stored.encode(), "sha256").hex()[:16]

    def prompt_id(self, key: str) -> str:
        """Of the prompt that is sent with this secret."""
        return self.of(f"prompt key {key}").removeprefix(_KEYED)
