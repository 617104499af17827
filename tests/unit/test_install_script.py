"""What `make demo` installs on each platform, and from where."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from scripts import install


@pytest.mark.parametrize(
    ("platform", "torch"),
    [
        (((3, 14), "Linux", "aarch64", (2, 28)), "torch==2.16.0+cpu"),
        (((3, 15), "Linux", "x86_64", (2, 41)), "torch==2.16.0+cpu"),
        (((3, 14), "Darwin", "arm64", (14, 0)), "torch==2.16.0"),
        (((3, 15), "Darwin", "arm64", (26, 1)), "torch==2.16.0"),
    ],
)
def test_each_platform_of_the_readme_gets_a_torch_that_has_a_wheel_there(platform, torch):
    assert install.choose_torch(*platform) == torch


@pytest.mark.parametrize(
    ("platform", "reason"),
    [
        (((3, 13), "Darwin", "arm64", (15, 0)), "Python 3.14 or later"),
        (((3, 16), "Linux", "x86_64", (2, 41)), "after 3.15"),
        (((3, 14), "Linux", "x86_64", (2, 17)), "glibc 2.28"),
        (((3, 14), "Linux", "ppc64le", (2, 36)), "x86-64 or ARM64"),
        (((3, 14), "Darwin", "x86_64", (15, 0)), "Intel Macs"),
        (((3, 15), "Darwin", "arm64", (13, 7)), "macOS 14"),
        (((3, 14), "Windows", "AMD64", (0, 0)), "WSL"),
    ],
)
def test_any_other_is_told_why_before_anything_is_made(monkeypatch, tmp_path, platform, reason):
    monkeypatch.setattr(install, "this_platform", lambda: platform)
    with pytest.raises(install.Unsupported, match=reason):
        install.install(tmp_path / "venv")
    assert not any(tmp_path.iterdir())


def test_this_platform_is_one_of_them():
    assert install.choose_torch(*install.this_platform()).startswith("torch==")


def index_with(folder, *versions):
    (folder / "torch").mkdir(parents=True)
    for version in versions:
        with zipfile.ZipFile(folder / f"torch/torch-{version}-py3-none-any.whl", "w") as wheel:
            info = f"torch-{version}.dist-info"
            wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: torch\nVersion: {version}\n")
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{info}/RECORD", "")
    links = [f'<a href="{wheel.name}">{wheel.name}</a>' for wheel in folder.glob("torch/*")]
    (folder / "torch/index.html").write_text("\n".join(["<!DOCTYPE html>", *links]))
    return folder.as_uri()


@pytest.mark.parametrize(
    ("own", "pytorchs", "found"),
    [(["2.16.0+cpu"], [], True), ([], ["2.16.0+cpu"], True), ([], [], False)],
    ids=["mirror", "pytorch", "neither"],
)
def test_linux_gets_the_cpu_build_or_none(monkeypatch, tmp_path, own, pytorchs, found):
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_DISABLE_PIP_VERSION_CHECK", "1")
    monkeypatch.setenv("PIP_INDEX_URL", index_with(tmp_path / "own", "2.16.0", *own))
    monkeypatch.setenv("PIP_TARGET", str(site := tmp_path / "site"))
    monkeypatch.setattr(install, "CPU_INDEX", index_with(tmp_path / "pytorch", *pytorchs))
    monkeypatch.setattr(install, "this_platform", lambda: ((3, 14), "Linux", "x86_64", (2, 36)))
    # Torch's steps run with a real pip. The environment and the rest would take a minute.
    monkeypatch.setattr(subprocess, "check_call", lambda _: None)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/pip").symlink_to(Path(sys.executable).with_name("pip"))
    if found:
        install.install(tmp_path)
    else:
        with pytest.raises(SystemExit, match=r"CUDA: `make demo TORCH=torch==2\.16\.0`"):
            install.install(tmp_path)
    assert [path.name for path in site.glob("*")] == ["torch-2.16.0+cpu.dist-info"] * found
