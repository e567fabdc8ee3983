from ctypes import POINTER, byref, c_double, c_float
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arguments import Camera, Channels, Path, Settings, c_text, checked, choose, colour, grey, grey_mask, is_bgr, settings_text
from ._learner import Learner
from ._library import Handle, TrackedFrame
from ._results import Floats, Frame, copied, frame_from

STILLS, DESCRIPTORS, LOOPS = 4, 8, 16  # the header's options, after those that name the reference


class Tracker(Handle):
    """Follows points through a video, as `patchstream match` does. Arguments are those of Engine, and:

    reference: what each frame is matched with: the previous one, the first of its video, or an image, which you give first.
    stills: the frames are photographs, which may be far apart.
    descriptors: describe each keypoint in each frame, which takes longer.
    loops: notice when a frame shows a place again, and say so in Frame.loop.
    rate: frames a second, for frames that come without a time. A lost point is sought for two seconds (tracker.memory).
    baseline, rig: for two cameras, the metres between a rectified pair of this `camera`, or else Kalibr's camchain file.
    """

    def __init__(self, model: Path | None = None, *, keypoints: int | None = None, geometry: str | None = None, camera: Camera = None,
                 settings: Settings = None, channels: Channels = "bgr", mask: ArrayLike | None = None,
                 reference: Literal["previous", "first", "image"] = "previous", stills: bool = False, descriptors: bool = False,
                 rate: float = 25, loops: bool = False, baseline: float | None = None, rig: Path | None = None) -> None:
        if not 0 < rate < np.inf:
            raise ValueError(f"the rate must be a positive number, not {rate}")
        self._bgr, self._rate, self._frames = is_bgr(channels), rate, 0
        options = choose("reference", reference, ("previous", "first", "image"))
        options |= STILLS * bool(stills) | DESCRIPTORS * bool(descriptors) | LOOPS * bool(loops)
        super().__init__("ps_point_tracker", c_text(model),
                         settings_text(settings, keypoints, geometry, camera, baseline=baseline, rig=rig), options)
        self.set_mask(mask)

    def _push(self, frame: ArrayLike, time: float | None, right: ArrayLike | None = None,
              rotation: ArrayLike | None = None) -> TrackedFrame:
        result = POINTER(TrackedFrame)()
        picture = checked(frame)
        name, pointer = ("ps_point_tracker_track", grey) if picture.ndim == 2 else ("ps_point_tracker_track_colour", colour)
        seconds = c_double(self._frames / self._rate if time is None else time)
        if right is not None or rotation is not None:
            self._call("ps_point_tracker_add_sensors", None if right is None else grey(right, self._bgr),
                       None if rotation is None else (c_double * 9)(*np.reshape(rotation, 9)))
        self._call(name, pointer(picture, self._bgr), seconds, byref(result))
        self._frames += 1
        return result.contents

    def track(self, frame: ArrayLike, time: float | None = None) -> tuple[NDArray[np.int64], Floats]:
        """Takes the next frame, and returns the ids of the tracks in it, and their points as N x 2. The time is in seconds."""
        with self._lock:
            result = self._push(frame, time)
            found = result.features.contents
            return copied(result.tracks, np.int64, found.count), copied(found.features, np.float32, found.count, 5)[:, :2].copy()

    def step(self, frame: ArrayLike, time: float | None = None, *, right: ArrayLike | None = None,
             rotation: ArrayLike | None = None) -> Frame:
        """As `track`, but also returns the keypoints, the matches with their geometry, and the followed targets.

        right: what a second camera saw at the same time.
        rotation: 3 x 3, from a gyroscope: a direction d in the camera's frame at the last picture is R d at this one.
        """
        with self._lock:
            return frame_from(self._push(frame, time, right, rotation))

    def follow(self, x: float, y: float, width: float = 0, height: float = 0) -> None:
        """Follows a point of the next frame, or the box with this top left corner. It becomes the last of Frame.targets."""
        self._call("ps_point_tracker_follow", *map(c_float, (x, y, width, height)))

    def follow_plane(self, corners: ArrayLike) -> None:
        """Likewise for a plane, by its 4 x 2 corners, clockwise from the top left."""
        self._call("ps_point_tracker_follow_plane", (c_float * 8)(*np.reshape(corners, 8)))

    def set_mask(self, mask: ArrayLike | None) -> None:
        """From now on, there are no tracks where the mask is False or dark. None takes it away."""
        self._call("ps_point_tracker_mask", grey_mask(mask))

    def restart(self) -> None:
        """The next frame starts another video. Ids are not reused."""
        with self._lock:
            self._call("ps_point_tracker_restart")
            self._frames = 0

    def adopt(self, learner: Learner) -> None:
        """Takes the learner's published weights. The tracks go on."""
        with learner._use() as theirs:
            self._call("ps_point_tracker_adopt", theirs)
