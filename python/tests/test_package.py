"""The package as it is installed: its command, and what its metadata promises."""

import importlib.metadata
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import gputrain

EXAMPLES = Path(__file__).parents[2] / "examples"

installed = pytest.mark.skipif("site-packages" not in gputrain.__file__, reason="the package is not installed")


@installed
def test_the_command_is_installed(tmp_path):
    command = Path(sys.executable).with_name("gputrain")
    subprocess.run([command, "train", EXAMPLES / "rings.train", tmp_path / "model"], check=True)
    assert (tmp_path / "model").stat().st_size > 0
    assert subprocess.run([command, "train"], capture_output=True).returncode == 2


@installed
def test_one_wheel_serves_every_python():
    distribution = importlib.metadata.distribution("gputrain")
    assert "Tag: py3-none-manylinux_2_" in distribution.read_text("WHEEL")
    assert distribution.metadata["Requires-Python"] == ">=3.10"
    assert all("extra" in requirement for requirement in distribution.requires if "dask" in requirement)


def test_the_command_takes_an_interrupt(tmp_path):
    command = [sys.executable, "-m", "gputrain", "train", "-", tmp_path / "model"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        process.stdin.write(b"1 1:0.5\n" * 300_000)  # More than any pipe holds, so the command has begun to read.
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=60) == 3


@installed
@pytest.mark.skipif(os.environ.get("REQUIRE_GPU_TESTS") != "1", reason="the CUDA backend is optional")
def test_the_wheel_has_the_cuda_backend():
    devices = subprocess.check_output([sys.executable, "-m", "gputrain", "devices"], text=True)
    assert "no CUDA support" not in devices
