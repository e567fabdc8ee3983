"""Has make compile the library, in the folder $BUILD, and puts it beside the modules. The rest is in pyproject.toml."""
import os
import re
import subprocess
import sysconfig
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

LIBRARY = Path(os.environ.get("BUILD", "build"), "libpatchstream.so")
IN_PACKAGE = "patchstream/libpatchstream.so.0"


class BuildWithLibrary(build_py):  # type: ignore[misc]
    def run(self) -> None:
        super().run()
        subprocess.run(["make", f"-j{len(os.sched_getaffinity(0))}", "COMMAND_PACKAGES=", "LOADED_PACKAGES=", LIBRARY], check=True)
        if self.editable_mode:  # a link, so that a later `make` takes effect
            link = Path("python", IN_PACKAGE)
            link.unlink(missing_ok=True)
            link.symlink_to(LIBRARY.resolve())
        else:
            subprocess.run(["strip", "--strip-unneeded", "-o", Path(self.build_lib, IN_PACKAGE), LIBRARY], check=True)


# The modules call the library through ctypes, so one wheel serves every version of Python, but only one platform.
setup(version=re.findall(r'define PS_VERSION "(.*)"', Path("core/basics.h").read_text())[0],
      cmdclass={"build_py": BuildWithLibrary},
      options={"bdist_wheel": {"plat_name": sysconfig.get_platform()}})
