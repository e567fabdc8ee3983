import operator
import os
from ctypes import POINTER, byref, c_int, c_int64
from dataclasses import dataclass

from numpy.typing import ArrayLike

from ._arguments import Channels, Path, Settings, c_text, grey, grey_mask, is_bgr, settings_text
from ._library import Handle, PlaceAnswer


@dataclass
class Place:
    """An indexed frame. `matches` fit one geometry, and `verified` says whether they are enough to be sure.

    The source is the name that it was added under. For a file that the command has added, it is the absolute path unless that name
    leads to the file from the working folder. `missing` says that no file is at such a path any more.
    """
    source: str
    source_frame: int
    matches: int
    verified: bool
    missing: bool = False


def within(name: str, number: int, bits: int) -> int:
    """ctypes would drop the high bits."""
    if abs(operator.index(number)) >> bits:
        raise OverflowError(f"{name} is too large: {number}")
    return operator.index(number)


class Index(Handle):
    """An index of places, in the file that `patchstream index` and `locate` use. Other arguments are those of Engine.

    add: whether frames will be added. Only then is a new file made.
    model: of a new index. An old one uses its own, and refuses any other.

    Closing commits, and so does the program's normal end. After a fork, the child must open an Index of its own.
    """

    _saves = True

    def __init__(self, path: Path, model: Path | None = None, *, add: bool = False, keypoints: int | None = None,
                 settings: Settings = None, channels: Channels = "bgr") -> None:
        self._bgr = is_bgr(channels)
        super().__init__("ps_place_index", c_text(path), c_text(model), settings_text(settings, keypoints), bool(add))

    def add(self, picture: ArrayLike, source: Path, source_frame: int = 0, mask: ArrayLike | None = None) -> None:
        """Adds a picture under a name and a number. It replaces another picture that has both."""
        with self._lock:
            self._call("ps_place_index_mask", grey_mask(mask))
            self._call("ps_place_index_add", grey(picture, self._bgr), c_text(source), c_int64(within("source_frame", source_frame, 63)))

    def commit(self) -> None:
        """Writes what has been added, so that it outlasts a crash. `locate` and `close` do so too."""
        self._call("ps_place_index_commit")

    def locate(self, picture: ArrayLike, top: int = 5, mask: ArrayLike | None = None) -> list[Place]:
        """The frames that show what the picture shows, the best first."""
        answers, count = POINTER(PlaceAnswer)(), c_int()
        with self._lock:
            self._call("ps_place_index_mask", grey_mask(mask))
            self._call("ps_place_index_locate", grey(picture, self._bgr), within("top", top, 31), byref(answers), byref(count))
            return [Place(os.fsdecode(a.source), a.source_frame, a.matches, bool(a.verified),
                          a.source.startswith(b"/") and not os.path.exists(a.source)) for a in answers[:count.value]]
