#!/usr/bin/python3
"""make install, make deb and the wheel, and the library as a user's program meets it."""
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import cv2

import scenes
from support import PROGRAM, ROOT, example, main, run

BUILD = os.path.relpath(Path(PROGRAM).parent, ROOT)
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "PYTHONPATH", "LD_LIBRARY_PATH"))}


def make(*arguments):
    return run("make", "-s", "-C", ROOT, f"BUILD={BUILD}", *arguments, env=ENVIRONMENT)


def run_the_readmes_python(python, **environment):
    for name, picture in zip(["a.jpg", "b.jpg"], scenes.views([0, 0.05])):
        cv2.imwrite(name, picture)
    scenes.save_video("short.avi", [0, 0.01])
    os.rename("short.avi", "clip.mp4")
    code = example("../README.md", "python", "import patchstream") + "assert len(first) > 200 and len(ids) > 200"
    run(python, "-c", code, env={**ENVIRONMENT, **environment})


def the_manuals_example_builds_against_both_libraries():
    prefix = Path("some where").resolve()
    make("install", f"PREFIX={prefix}", "LDCONFIG=true")
    declared = set(re.findall(r"(ps_\w+)\(", (prefix / "include/patchstream.h").read_text()))
    for library, flag in [("libpatchstream.so", "-D"), ("libpatchstream.a", "-g")]:
        assert set(re.findall(r" [A-Z] (\S+)", run("nm", "--defined-only", flag, prefix / "lib" / library))) == declared
    needed = set(re.findall(r"U (\w+)", run("nm", "-D", prefix / "lib/libpatchstream.so")))
    assert not needed & {"exit", "_exit", "abort", "printf", "puts", "perror", "stdout", "stderr", "fork", "zmq_send"}

    Path("example.c").write_text(example("guide/library.md", "c", "int main"))
    for index, picture in enumerate(scenes.views([0, 0.05])):
        cv2.cvtColor(cv2.resize(picture, (640, 480)), cv2.COLOR_BGR2GRAY).tofile(f"{index}.gray")
    environment = {**os.environ, "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}
    for static in [[], ["--static"]]:
        flags = shlex.split(run("pkg-config", "--cflags", "--libs", *static, "patchstream", env=environment))
        flags = ["-l:libpatchstream.a" if static and flag == "-lpatchstream" else flag for flag in flags]
        run("cc", "-std=c11", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "example.c", "-o", "example", *flags)
        said = run("./example", "0.gray", "1.gray", env={} if static else {"LD_LIBRARY_PATH": f"{prefix}/lib"})
        assert int(said.split()[0]) > 200


def what_is_installed_works_and_can_be_taken_away():
    make("install", f"DESTDIR={os.getcwd()}/stage", "PREFIX=/opt/ps")
    share, program = Path("stage/opt/ps/share"), os.path.abspath("stage/opt/ps/bin/patchstream")
    page = run("groff", "-ww", "-man", "-Tascii", "-P-cbou", share / "man/man1/patchstream.1")
    assert all(words in page for words in ["--view [PORT]", "--onnx FILE", "--worker N", "l4-maxout"])

    def offered(*words):
        script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _patchstream "$1" "${@: -1}" "${@: -2:1}"; echo ${COMPREPLY[@]}'
        return run("bash", "-c", script, share / "bash-completion/completions/patchstream", program, *words).split()

    assert offered("m") == ["match", "model"] and offered("match", "--ex") == ["--exhaustive"]
    assert offered("train", "--config", "fc") == ["fc1", "fc2"] and offered("match", "--set", "cpu.i") == ["cpu.isa="]
    assert offered("match", "--geometry", "e") == ["essential"] and offered("eval", "--distance", "l") == ["l1", "l2"]
    assert offered("match", "clip") == [] and offered("match", "--config", "") == ["any-point", "redetect", "split"]
    make("uninstall", f"DESTDIR={os.getcwd()}/stage", "PREFIX=/opt/ps")
    assert [path for path in Path("stage").rglob("*") if not path.is_dir()] == []


def the_package_holds_a_program_that_runs():
    make("deb")
    package, = Path(PROGRAM).parent.glob("patchstream_*.deb")
    assert re.search(r"libavdevice\d", run("dpkg-deb", "-f", package, "Depends"))
    run("dpkg-deb", "-x", package, "root")
    scenes.save_video("clip.avi", [0, 0.02, 0.04])
    run("root/usr/bin/patchstream", "match", "clip.avi", "--config", "split", "--learn", "run", "--video", "m.mp4")
    assert os.path.exists("run/convnet.safetensors")
    library, = Path("root/usr/lib").glob("*/libpatchstream.so.0")
    run_the_readmes_python(sys.executable, PYTHONPATH="root/usr/lib/python3/dist-packages", LD_LIBRARY_PATH=str(library.parent))


def the_source_distribution_gives_a_wheel_an_installation_and_an_editable_one():
    """All three share one build of the library. Debian's setuptools is the backend, so nothing is fetched."""
    shutil.copytree(ROOT, "tree", ignore=shutil.ignore_patterns(".git", "build", "*.egg-info"))
    run(sys.executable, "-c", "from setuptools.build_meta import build_sdist; build_sdist('..')", cwd="tree")
    sdist, = Path().glob("patchstream-*.tar.gz")
    shutil.unpack_archive(sdist)
    source = Path(sdist.name.removesuffix(".tar.gz")).resolve()
    assert all((source / path.relative_to("tree")).exists() for path in Path("tree").glob("*/**/*.[ch]"))
    run(sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", "venv")

    def pip(command, *arguments):
        run("venv/bin/python", "-m", "pip", "--isolated", "--no-cache-dir", command, "--no-index", "--no-build-isolation", *arguments,
            env={**ENVIRONMENT, "BUILD": "build", "CFLAGS": "-Og"})

    def installed():
        return Path(run("venv/bin/python", "-c", "import patchstream; print(patchstream.__file__)", env=ENVIRONMENT).strip()).parent

    pip("wheel", "--no-deps", source)
    wheel, = Path().glob("patchstream-*-py3-none-linux_*.whl")
    for what in [wheel, source]:
        pip("install", "--force-reinstall", "--no-deps", what)
        package = installed()
        assert package.is_relative_to(Path("venv").resolve()) and (package / "py.typed").exists()
        assert "libav" not in run("ldd", package / "libpatchstream.so.0")
    run_the_readmes_python("venv/bin/python")
    pip("install", "--editable", source)
    assert installed() == source / "python/patchstream"
    assert (source / "python/patchstream/libpatchstream.so.0").samefile(source / "build/libpatchstream.so")


main(the_manuals_example_builds_against_both_libraries, what_is_installed_works_and_can_be_taken_away,
     the_package_holds_a_program_that_runs, the_source_distribution_gives_a_wheel_an_installation_and_an_editable_one)
