"""Certificates for the Mosquitto container and its clients. As a program, writes them to a folder."""

import sys
from pathlib import Path

from quidpro.wire.certificates import issue
from quidpro.wire.credentials import certified_name


def make_keys() -> dict[str, str]:
    """PEM files by name."""
    issued = issue(["broker", "client"])
    files = {f"{name}.pem": tls.certificate + tls.private_key for name, tls in issued.items()}
    return files | {"authority.pem": issued["broker"].authority}


def take_client_access(keys: dict[str, str]) -> dict[str, str]:
    """What workers need in order to connect. Their key leaves `keys`, as the broker has no use for it."""
    url = f"mqtts://{certified_name('broker')}"
    return {"url": url, "ca": keys["authority.pem"], "identity": keys.pop("client.pem")}


def write_keys(files: dict[str, str], folder: Path) -> None:
    """The broker runs as another user, so it is the folder's place that must be private."""
    folder.mkdir(exist_ok=True)
    folder.chmod(0o755)
    for name, text in files.items():
        (folder / name).write_text(text)
        (folder / name).chmod(0o644)


if __name__ == "__main__":
    write_keys(make_keys(), Path(sys.argv[1]))
