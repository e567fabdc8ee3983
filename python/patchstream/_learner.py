from numpy.typing import ArrayLike

from ._arguments import Channels, Path, Settings, c_text, colour, grey_mask, is_bgr, settings_text
from ._library import Handle, library


class Learner(Handle):
    """Learns from video without labels, in a folder that `patchstream learn` can resume too.

    It resumes from the folder, or else starts from `model`, which may be "random". A folder that started from another
    model is refused. Other arguments are those of Tracker.

    Closing saves, and so does the program's normal end. After a fork, only the parent can use it.
    """

    _saves = True

    def __init__(self, folder: Path, model: Path | None = None, *, keypoints: int | None = None, settings: Settings = None,
                 channels: Channels = "bgr", mask: ArrayLike | None = None) -> None:
        self._bgr = is_bgr(channels)
        super().__init__("ps_learner", c_text(folder), c_text(model), settings_text(settings, keypoints))
        self._call("ps_learner_mask", grey_mask(mask))

    def feed(self, frame: ArrayLike) -> None:
        """Collects training pairs from the next frame of a video."""
        self._call("ps_learner_feed_colour", colour(frame, self._bgr))

    def end_video(self) -> None:
        """Ends the video's tracks, which gives its last pairs."""
        self._call("ps_learner_feed", None)

    @property
    def pairs(self) -> int:
        """How many pairs it has to train on."""
        with self._use() as pointer:
            return int(library.ps_learner_pairs(pointer))

    def train(self, updates: int) -> None:
        """Makes that many updates. Weights that pass the gate are published every learn.publish_every updates, and on saving."""
        for _ in range(updates):  # one at a time, so that Ctrl-C is heard
            self._call("ps_learner_train", 1)

    def save(self) -> None:
        """Writes the folder, which is then a `model` for Engine, Tracker, track and the command."""
        self._call("ps_learner_save")
