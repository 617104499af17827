"""Installs this clone into a new environment: `install.py FOLDER [TORCH]`, where TORCH is pip's requirement.

Older Pythons run this file too, to be told that they are too old.
"""

import platform
import subprocess
import sys
from pathlib import Path

RELEASE = "2.16.0"
CPU_INDEX = "https://download.pytorch.org/whl/cpu"


class Unsupported(Exception):
    """Says why torch has no wheel for a platform."""


def choose_torch(python, system, machine, release):
    """`python` and `release` are (major, minor). The release is that of macOS, or on Linux of glibc."""
    if python < (3, 14):
        raise Unsupported("it needs Python 3.14 or later. Name one, as in `make demo PYTHON=python3.14`.")
    if python > (3, 15):
        raise Unsupported(
            "no release of torch is known for a Python after 3.15. Name an earlier one, as in "
            "`make demo PYTHON=python3.15`, or try the newest torch with `make demo TORCH=torch`."
        )
    if system == "Linux":
        if machine not in ("x86_64", "aarch64") or release < (2, 28):
            raise Unsupported("on Linux, torch needs x86-64 or ARM64, and glibc 2.28 or later.")
        # Only the CPU build has this suffix. The plain one brings several GB of CUDA.
        return f"torch=={RELEASE}+cpu"
    if system != "Darwin":
        raise Unsupported("it needs Linux or macOS. On Windows, use WSL.")
    if machine != "arm64":
        raise Unsupported(
            "torch has no wheels for Intel Macs after 2.2. Use `docker compose up` "
            "(docs/how-to/deploy.md). On Apple silicon, name a Python for arm64 with `make demo PYTHON=...`."
        )
    if release < (14, 0):
        raise Unsupported("it needs macOS 14 or later.")
    return f"torch=={RELEASE}"


def this_platform():
    library, version = platform.libc_ver()
    release = platform.mac_ver()[0] or (version if library == "glibc" else "0")
    major, minor = [*release.split("."), "0"][:2]
    return sys.version_info[:2], platform.system(), platform.machine(), (int(major), int(minor))


def install(folder, torch=None):
    # Chosen first, since an environment keeps the Python that made it.
    torch = torch or choose_torch(*this_platform())
    subprocess.check_call([sys.executable, "-m", "venv", folder])
    pip = [str(Path(folder, "bin", "pip")), "install", "--quiet"]
    if torch.endswith("+cpu"):
        alone = [*pip, "--no-deps", torch]
        # pip's own sources come first, so that a mirror or a folder of wheels needs no other host.
        missing = subprocess.call(alone, stderr=subprocess.DEVNULL)
        if missing and subprocess.call([*alone, "--index-url", CPU_INDEX]):
            sys.exit(
                f"Could not get {torch} from {CPU_INDEX}. Put its wheel in a folder that PIP_FIND_LINKS "
                f"names, or take the build with several GB of CUDA: `make demo TORCH={torch[:-4]}`."
            )
    subprocess.check_call([*pip, torch, "--editable", "."])


if __name__ == "__main__":
    try:
        install(*sys.argv[1:])
    except Unsupported as reason:
        sys.exit(f"quidpro cannot be installed with Python {platform.python_version()} here: {reason}")
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)
