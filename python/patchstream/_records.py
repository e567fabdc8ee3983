"""The records of the command (docs/reference/outputs.md), as they are written."""
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Generator, Iterable, Iterator
from typing import Any

import numpy as np

from ._arguments import Path
from ._library import Error

Record = dict[str, Any]

VERSION = 1
POLL_SECONDS = 0.05


def with_arrays(record: Record) -> Record:
    if record["type"] == "frame":
        matches = np.array(record["matches"] or np.empty((0, 3)), float)
        record.update(keypoints=np.array(record["keypoints"], np.float32).reshape(-1, 5), tracks=np.array(record["tracks"], np.int64),
                      matches=matches[:, :2].astype(np.int32), distances=matches[:, 2].astype(np.float32))
        if matches.shape[1] > 3:
            record["scores"] = matches[:, 3].astype(np.float32)
        if "stereo" in record:
            record["stereo"] = np.array(record["stereo"], np.float32).reshape(-1, 6 if "motion" in record else 3)
        if motion := record.get("motion"):
            motion.update(rotation=np.reshape(motion["rotation"], (3, 3)).astype(float), translation=np.array(motion["translation"], float))
        if record["geometry"]:
            geometry = record["geometry"]
            geometry.update({key: np.reshape(geometry[key], (3, 3)).astype(float) for key in ("matrix", "rotation") if key in geometry})
    return record


def parse(lines: Iterable[str | bytes], name: object) -> Iterator[Record]:
    for number, line in enumerate(lines, 1):
        try:
            encoded = line.encode() if isinstance(line, str) else line  # as bytes, it may have a byte order mark
            if not encoded.strip():
                continue
            record = with_arrays(json.loads(encoded))
        except (ValueError, LookupError, TypeError) as error:
            raise Error(f"{name}:{number} is not a whole record: {error}") from error
        if record["type"] == "header" and record.get("version") != VERSION:
            raise Error(f"{name} has records of version {record.get('version')}, and this reads version {VERSION}")
        yield record
        if record["type"] == "end":
            return
    raise Error(f"{name} has no end record: the run has failed, or is still under way")


def lines_of(path: Path, wait: float) -> Iterator[bytes]:
    deadline = time.monotonic() + wait
    while not os.path.exists(path) and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
    with open(path, "rb") as file:
        line = b""
        while True:
            line += file.readline()
            if line.endswith(b"\n"):
                yield line
                line, deadline = b"", time.monotonic() + wait
            elif time.monotonic() >= deadline:
                yield line
                return
            else:
                time.sleep(POLL_SECONDS)


def read_records(source: Path | Iterable[str | bytes], wait: float = 0) -> Iterator[Record]:
    """Yields the header, frame and end records of --jsonl, from a path or from lines such as sys.stdin.

    A frame's `keypoints`, `tracks` and matrices are arrays. Its `matches` are N x 2 indices, with `distances` beside them.
    If the file is still being written, `wait` is how many seconds to wait for each record. Error is raised if there is no end.
    """
    if isinstance(source, (str, os.PathLike)):
        return parse(lines_of(source, wait), source)
    return parse(source, getattr(source, "name", "the stream"))


def run(*arguments: object, program: Path = "patchstream") -> Generator[Record, None, None]:
    """Runs `patchstream match ARGUMENTS...`, and yields its records as `read_records` does. Closing the generator stops the run.

    The command is not in the wheel. Its warnings are written to standard error when it ends.
    """
    words = [os.fsdecode(word) if isinstance(word, (bytes, os.PathLike)) else str(word) for word in arguments]
    with tempfile.TemporaryFile() as log:
        try:
            command = subprocess.Popen([program, "match", "--quiet", "--jsonl", "-", *words], stdout=subprocess.PIPE, stderr=log)
        except OSError as error:
            raise Error(f"cannot run the command {os.fsdecode(program)}: {error.strerror}. The wheel has only the library, so install "
                        "the command with `make install` or the Debian package, or give its path as `program`") from error
        assert command.stdout
        failure = None
        try:
            yield from parse(command.stdout, "the command's output")
        except Error as error:
            failure = error
        except BaseException:
            command.terminate()
            raise
        finally:
            command.communicate()
        log.seek(0)
        said = log.read()
    if command.returncode:
        raise Error(said.decode(errors="replace").strip() or f"the command ended with status {command.returncode}")
    if failure:
        raise failure
    os.write(2, said)
