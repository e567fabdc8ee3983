"""patchstream.h in ctypes, and what all objects of the library share."""
import ctypes
import os
import sys
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import POINTER, Structure, c_char, c_char_p, c_double, c_float, c_int, c_int64, c_ssize_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any, TypeVar

SONAME = "libpatchstream.so.0"


class Error(RuntimeError):
    """What the library or the command has refused, or could not do."""


class Message(Structure):
    _fields_ = [("text", c_char * 768)]


class GreyImage(Structure):
    _fields_ = [("pixels", c_void_p), ("width", c_int), ("height", c_int), ("stride", c_ssize_t)]


class ColourImage(Structure):
    _fields_ = [("red", c_void_p), ("width", c_int), ("height", c_int),
                ("row_step", c_ssize_t), ("pixel_step", c_ssize_t), ("channel_step", c_ssize_t)]


class EngineModel(Structure):
    _fields_ = [("patch_side", c_int), ("dimension", c_int), ("binary", c_int), ("weights", c_uint64)]


class FeatureSet(Structure):
    """ps_feature_set, and ps_feature_arrays too."""
    _fields_ = [("count", c_int), ("features", c_void_p), ("dimension", c_int), ("binary", c_int), ("descriptors", c_void_p),
                ("width", c_int), ("height", c_int), ("weights", c_uint64), ("patch_side", c_int), ("patches", c_void_p)]


class MatchSet(Structure):
    _fields_ = [("count", c_int), ("matches", c_void_p), ("fits", c_int), ("matrix", c_double * 9), ("rotation", c_double * 9),
                ("translation", c_double * 3), ("first", c_void_p), ("second", c_void_p), ("scores", c_void_p)]


class FollowedTarget(Structure):
    _fields_ = [("visible", c_int), ("is_box", c_int), ("x", c_float), ("y", c_float), ("corners", c_float * 8)]


class TrackedFrame(Structure):
    _fields_ = [("number", c_int64), ("reference", c_int64), ("features", POINTER(FeatureSet)), ("tracks", c_void_p),
                ("matches", POINTER(MatchSet)), ("target_count", c_int), ("targets", POINTER(FollowedTarget)),
                ("loop_frame", c_int64), ("loop", POINTER(MatchSet)), ("moving_count", c_int), ("moving", c_void_p),
                ("confidences", POINTER(c_float)), ("covariances", c_void_p), ("stereo_count", c_int), ("stereo", c_void_p),
                ("has_motion", c_int), ("rotation", c_double * 9), ("translation", c_double * 3)]


class ClipPaths(Structure):
    _fields_ = [("frames", c_int64), ("targets", c_int), ("points", c_void_p), ("confidences", c_void_p), ("corners", c_void_p)]


class PlaceAnswer(Structure):
    _fields_ = [("source", c_char_p), ("source_frame", c_int64), ("matches", c_int), ("verified", c_int)]


def load() -> ctypes.CDLL:
    """A wheel has the library beside the modules. Otherwise it is the system's."""
    beside = Path(__file__).with_name(SONAME)
    try:
        return ctypes.CDLL(str(beside) if beside.exists() else SONAME)
    except OSError as error:
        raise ImportError(f"patchstream cannot load its C library: {error}. docs/install.md says what to install.") from error


library = load()
library.ps_version.restype = library.ps_close_failure.restype = c_char_p


def version() -> str:
    return str(library.ps_version().decode())


def call(name: str, *arguments: Any) -> None:
    """Calls a function whose last argument is a message. A plain int is passed as a C int."""
    why = Message()
    if getattr(library, name)(*arguments, ctypes.byref(why)):
        raise Error(why.text.decode(errors="replace"))


@contextmanager
def made(kind: Any, free: str) -> Iterator[Any]:
    """A pointer for the library to set, which is freed afterwards."""
    pointer = POINTER(kind)()
    try:
        yield pointer
    finally:
        getattr(library, free)(pointer)


class Owned:
    """An object of the library, apart from its Handle, so that it can be closed when that has gone."""

    def __init__(self, kind: str, saves: bool) -> None:
        self.kind, self.saves = kind, saves
        self.pointer, self.lock = c_void_p(), threading.RLock()
        self.unusable = ""  # or why it is

    def close(self) -> None:
        with self.lock:
            was_usable, self.unusable = not self.unusable, "is closed"
            if was_usable and getattr(library, f"{self.kind}_close")(self.pointer) and self.saves:
                raise Error(library.ps_close_failure().decode(errors="replace"))

    def enter_child(self) -> None:
        """Only the thread that forked is here, so a call that another had begun never ends."""
        if self.lock.acquire(blocking=False):
            self.lock.release()
        else:
            self.lock, self.unusable = threading.RLock(), "was in use by another thread when this process was forked"


everything: "weakref.WeakSet[Owned]" = weakref.WeakSet()


def enter_child() -> None:
    for owned in everything:
        owned.enter_child()


os.register_at_fork(after_in_child=enter_child)

Self = TypeVar("Self", bound="Handle")


class Handle:
    """Owns an object of the library, and lets one thread at a time use it."""

    _saves = False  # as it is closed

    def __init__(self, kind: str, *arguments: Any) -> None:
        self._owned = owned = Owned(kind, self._saves)
        call(f"{kind}_open", ctypes.byref(owned.pointer), *arguments)
        everything.add(owned)
        weakref.finalize(self, owned.close).atexit = self._saves  # there is no need to wait for a daemon thread to free memory
        if self._saves and (workers := sys.modules.get("multiprocessing.util")):
            workers.Finalize(self, owned.close, exitpriority=0)  # a worker ends without Python's exit handlers

    @property
    def _lock(self) -> "threading.RLock":
        return self._owned.lock

    @contextmanager
    def _use(self) -> Iterator[c_void_p]:
        with self._lock:
            if self._owned.unusable:
                raise ValueError(f"this {type(self).__name__} {self._owned.unusable}")
            yield self._owned.pointer

    def _call(self, name: str, *arguments: Any) -> None:
        with self._use() as pointer:
            call(name, pointer, *arguments)

    def close(self) -> None:
        """Saves an Index or a Learner, and frees the memory now. The arrays that it has returned stay valid."""
        self._owned.close()

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
