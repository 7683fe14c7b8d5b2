"""The certificates that RTMPS trusts, and what it means when FFmpeg refuses one."""

import contextlib
import os
import ssl
import tempfile
from collections.abc import Iterator
from pathlib import Path

import av

_HASHED_NAME = "[0-9a-f]" * 8 + ".[0-9]*"
"""OpenSSL trusts only these among a folder's files."""
_CAUSES = {
    "does not match hostname": "its certificate is for another host name; correct the url",
    "certificate": "its certificate is not trusted or has expired; for a private authority, set ca_file",
}


class BadCertificate(Exception):
    """The message is for the operator, and holds nothing of the URL."""


@contextlib.contextmanager
def trust_options(ca_file: str | None) -> Iterator[dict[str, str]]:
    """FFmpeg's options for one connection, which must be made within the block.

    The FFmpeg in PyAV's wheel does not know where this system keeps its certificates, and cannot read a folder of them.
    """
    # FFmpeg would otherwise hand the stream key to anybody who answers.
    verify = {"tls_verify": "1"}
    if ca_file:
        yield verify | {"ca_file": ca_file}
        return
    # It has no name, so a process that is killed leaves nothing behind.
    with tempfile.TemporaryFile() as bundle:
        size = bundle.write(b"\n".join(system_certificates()))
        bundle.seek(0)
        yield verify | ({"ca_file": f"/dev/fd/{bundle.fileno()}"} if size else {})


def system_certificates() -> Iterator[bytes]:
    """The PEM files that Python trusts. One that is damaged is left out, or FFmpeg would drop all the others too."""
    paths, reader = ssl.get_default_verify_paths(), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    folders = filter(None, os.environ.get(paths.openssl_capath_env, paths.openssl_capath).split(os.pathsep))
    files = [Path(paths.cafile)] if paths.cafile else []
    for file in files + [file for folder in folders for file in Path(folder).glob(_HASHED_NAME)]:
        with contextlib.suppress(OSError):
            reader.load_verify_locations(file)
            yield file.read_bytes()


@contextlib.contextmanager
def explaining_refusals() -> Iterator[None]:
    """FFmpeg raises only "Input/output error", with the cause in its log. That may hold the key, so is not shown."""
    av.logging.set_level(av.logging.ERROR)
    try:
        with av.logging.Capture() as lines:
            yield
    except av.FFmpegError:
        told = " ".join(message for _, source, message in lines if source == "tls")
        if cause := next((cause for words, cause in _CAUSES.items() if words in told), None):
            raise BadCertificate(cause) from None
        raise
    finally:
        av.logging.set_level(None)
