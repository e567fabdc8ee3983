"""Keypoints, learned descriptors, matching and tracking on the CPU.

    first, second = patchstream.match(a, b)    # two N x 2 arrays of points
    tracker = patchstream.Tracker()
    ids, points = tracker.track(frame)         # for each frame in turn
    tracks, visible = patchstream.track(frames, [(0, 320, 240)])    # a chosen point, through a whole clip

A picture is an array of uint8 with any strides: height x width if it is grey, or with 3 or 4 channels in OpenCV's order,
blue first, unless `channels="rgb"` is given. (0, 0) is the centre of the top left pixel.

The interpreter's lock is released during work, so threads with an object each run in parallel. Threads that share an
object take turns.
"""
from ._clip import Paths, track
from ._engine import Engine, match
from ._index import Index, Place
from ._learner import Learner
from ._library import Error, version
from ._records import read_records, run
from ._results import Features, Frame, Geometry, Matches, Target
from ._tracker import Tracker

__version__ = version()
__all__ = ["Engine", "Error", "Features", "Frame", "Geometry", "Index", "Learner", "Matches", "Paths", "Place", "Target", "Tracker",
           "match", "read_records", "run", "track"]
