import ctypes
from collections.abc import Iterable, Sequence
from ctypes import POINTER, byref, c_double, c_int64
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arguments import Channels, Path, Settings, c_text, colour, is_bgr, settings_text
from ._library import ClipPaths, Handle, library
from ._results import Floats, copied


class Paths(tuple[Floats, NDArray[np.bool_]]):
    """The pair `tracks, visible`, of frames x targets x 2 and frames x targets.

    confidence: frames x targets, from 0 to 1. A target is visible from a half.
    corners: frames x targets x 4 x 2, clockwise from the top left; or None if all targets are points.
    """
    confidence: Floats
    corners: Floats | None


def track(frames: Iterable[ArrayLike], queries: Iterable[ArrayLike], *, names: Sequence[str] | None = None, model: Path | None = None,
          adapt: bool = False, settings: Settings = None, channels: Channels = "bgr") -> Paths:
    """Follows targets both ways through a clip, as `patchstream track` does.

    frames: a sequence of pictures. Each is asked for by its index, twice, so they need not all be in memory.
    queries: rows of frame, x, y. A box has frame, x, y, width, height, and a plane a frame and the eight numbers of its corners.
    names: one for each query. Queries of one name are one target, which the later frames correct.
    adapt: first learn from the clip, as `--adapt` does.
    """
    pictures: Any = frames if hasattr(frames, "__getitem__") and hasattr(frames, "__len__") else list(frames)
    rows, bgr = [np.asarray(row, float) for row in queries], is_bgr(channels)
    if names is not None and len(names) != len(rows):
        raise ValueError(f"there are {len(names)} names for {len(rows)} queries")
    with Handle("ps_clip_tracker", c_text(model), settings_text(settings, None, adapt=adapt), c_int64(len(pictures))) as handle:
        for index, row in enumerate(rows):
            if row.ndim != 1 or len(row) not in (3, 5, 9) or not (0 <= row[0] < len(pictures) and row[0] == int(row[0])):
                raise ValueError(f"query {index} is not a frame from 0 to {len(pictures) - 1} and then 2, 4 or 8 numbers: {row.tolist()}")
            handle._call("ps_clip_tracker_follow", c_text(None if names is None else names[index]), c_int64(int(row[0])),
                         (c_double * 8)(*row[1:]), len(row) - 1)
        library.ps_clip_tracker_next.restype = ctypes.c_int64
        with handle._use() as pointer:
            while (number := library.ps_clip_tracker_next(pointer)) >= 0:
                handle._call("ps_clip_tracker_push", colour(pictures[number], bgr))
        result = POINTER(ClipPaths)()
        handle._call("ps_clip_tracker_paths", byref(result))
        c = result.contents
        shape = (c.frames, c.targets)
        confidence = copied(c.confidences, np.float32, *shape)
        paths = Paths((copied(c.points, np.float32, *shape, 2), confidence >= 0.5))
        paths.confidence, paths.corners = confidence, copied(c.corners, np.float32, *shape, 4, 2) if c.corners else None
        return paths
