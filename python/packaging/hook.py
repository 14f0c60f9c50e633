"""Hatchling's build hook: compiles the Go library into the package, and tags the wheel by what that needs."""

import os
import platform
import re
import subprocess
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

NATIVE_FILES = ["python/gputrain/libgputrain.so", "python/gputrain/launcher"]
OLDEST_GLIBC = 17  # 2.17 is the oldest that has a manylinux tag on every processor.
GLIBC_LIBRARY = re.compile(r"lib(c|m|dl|rt|pthread|resolv)\.so\.\d+|ld-linux.*")


def platform_tag(root: str) -> str:
    """Return the manylinux tag of the newest glibc symbol in use, or the plain one if glibc is not enough."""
    command = ["readelf", "--wide", "--dynamic", "--version-info", *NATIVE_FILES]
    listing = subprocess.check_output(command, cwd=root, env={**os.environ, "LC_ALL": "C"}, text=True)
    libraries = set(re.findall(r"Shared library: \[(.*)\]", listing)) - {"libgputrain.so"}
    if not all(GLIBC_LIBRARY.fullmatch(library) for library in libraries):
        return f"linux_{platform.machine()}"
    versions = [int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", listing)]
    return f"manylinux_2_{max([OLDEST_GLIBC, *versions])}_{platform.machine()}"


class NativeFiles(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if platform.system() != "Linux":
            raise RuntimeError("gputrain's Python package is for Linux")
        subprocess.run(["make", "library"], cwd=self.root, check=True)
        build_data["artifacts"] += NATIVE_FILES
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{platform_tag(self.root)}"
