"""Results as NumPy arrays. They are copies, so they outlive what made them, and can be pickled."""
import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._arguments import Path, address, keypoint_rows
from ._library import Error, FeatureSet, MatchSet, TrackedFrame, call, made

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]

FILE_VERSION = 1
GEOMETRIES = (None, "homography", "fundamental", "similarity", "affine", "essential")


def copied(pointer: int | None, dtype: DTypeLike, *shape: int) -> NDArray[Any]:
    array = np.empty(shape, dtype)
    if pointer:
        ctypes.memmove(address(array), pointer, array.nbytes)
    return array


def cv_keypoints(rows: Floats) -> list[Any]:
    import cv2
    return [cv2.KeyPoint(x, y, 2 * sigma, -1 if np.isnan(angle) else float(np.degrees(angle)) % 360, response)
            for x, y, sigma, angle, response in rows.tolist()]


@dataclass(eq=False)
class Features:
    """A picture's keypoints and descriptors. `Features(keypoints, descriptors)` takes your own, as OpenCV returns them too.

    keypoints: N x 5 of x, y, sigma, angle in radians, and response. Fewer columns, or cv2.KeyPoint, are converted.
    descriptors: N x D floats, or uint8 for packed bits. None if a tracker was not asked for them.
    size: the picture's width and height, or zeros.
    weights: a checksum of the model that described them, or 0. Those of other weights are refused in matching.
    patches: N x side x side, kept only if the RBM is to score matches.
    """
    keypoints: Floats
    descriptors: NDArray[Any] | None
    size: tuple[int, int] = (0, 0)
    weights: int = 0
    patches: NDArray[np.uint8] | None = None

    def __post_init__(self) -> None:
        self.keypoints = keypoint_rows(self.keypoints)

    def __len__(self) -> int:
        return len(self.keypoints)

    @property
    def points(self) -> Floats:
        """N x 2 of x and y."""
        return self.keypoints[:, :2].copy()

    def to_cv(self) -> list[Any]:
        """The keypoints as cv2.KeyPoint, whose size is 2 sigma, as for OpenCV's SIFT."""
        return cv_keypoints(self.keypoints)

    def save(self, path: Path) -> None:
        """Writes an .npz file, under this very name."""
        arrays = {name: value for name, value in vars(self).items() if value is not None}
        with open(path, "wb") as file:
            np.savez(file, version=FILE_VERSION, **arrays)

    @classmethod
    def load(cls, path: Path) -> "Features":
        """Reads what `save` wrote."""
        with open(path, "rb") as file:
            saved = np.load(file)
            if not {"version", "keypoints", "size", "weights"} <= set(getattr(saved, "files", ())) or saved["version"] != FILE_VERSION:
                raise Error(f"{path} is not a file of features of version {FILE_VERSION}")
            width, height = saved["size"].tolist()
            return cls(saved["keypoints"], saved.get("descriptors"), (width, height), int(saved["weights"]), saved.get("patches"))


@dataclass(eq=False)
class Geometry:
    """What the matches fit. With p in the first picture and q in the second, q ~ matrix @ p, or q @ matrix @ p = 0.

    kind: similarity, affine, homography, fundamental or essential.
    rotation, translation: of an essential matrix, for X = R X_first + t. t has unit length, or is None without parallax.
    """
    kind: str
    matrix: Doubles
    rotation: Doubles | None = None
    translation: Doubles | None = None


@dataclass(eq=False)
class Matches:
    """Matches between two pictures.

    indices: N x 2, into the first features and the second. Of `match_images`, into the two arrays of keypoints here.
    first_keypoints, second_keypoints: N x 5, the two ends of each match.
    distances: the smaller, the better.
    geometry: None if nothing fits, or none was asked for.
    scores: the RBM's, with the setting matcher.rbm_score.
    """
    indices: NDArray[np.int32]
    first_keypoints: Floats
    second_keypoints: Floats
    distances: Floats
    geometry: Geometry | None
    scores: Floats | None

    def __len__(self) -> int:
        return len(self.indices)

    @property
    def first(self) -> Floats:
        """N x 2 points in the first picture."""
        return self.first_keypoints[:, :2].copy()

    @property
    def second(self) -> Floats:
        """N x 2 points in the second picture."""
        return self.second_keypoints[:, :2].copy()

    def to_cv(self) -> list[Any]:
        """cv2.DMatch with the `indices`; the first picture is the query."""
        import cv2
        return [cv2.DMatch(i, j, distance) for (i, j), distance in zip(self.indices.tolist(), self.distances.tolist())]

    def ends_to_cv(self) -> tuple[list[Any], list[Any]]:
        """The two ends of each match as cv2.KeyPoint. Of `match_images`, these are what `to_cv` indexes."""
        return cv_keypoints(self.first_keypoints), cv_keypoints(self.second_keypoints)


@dataclass(eq=False)
class Target:
    """A followed point, or a box or a plane with its centre and 4 x 2 corners from the top left, clockwise. If hidden, it is an estimate.

    confidence: the chance that it is visible, and is where this says. `visible` is a confidence of at least a half.
    """
    visible: bool
    x: float
    y: float
    corners: Floats | None
    confidence: float = 1


@dataclass(eq=False)
class Frame:
    """All that the tracker knows of a frame. `matches` lead from the features of frame `reference` to these, whose tracks are `ids`.

    loop: None, or as in the command's record: the `frame` that showed this place before, and the `matches` and `geometry` from it.
    moving: with the geometry `auto`, the indices of the features whose tracks go on although they do not fit it.
    covariances: N x 2 x 2, of each feature's distance from the point that its track began on, in square pixels.
    stereo: rows of a feature's index and its x and y in the right picture; with a rig, also X, Y and Z in metres.
    motion: with a rig, None or the `rotation` (3 x 3) and `translation` of X = R X_reference + t, in metres.
    """
    number: int
    reference: int | None
    ids: NDArray[np.int64]
    features: Features
    matches: Matches
    targets: list[Target]
    loop: dict[str, Any] | None
    moving: NDArray[np.int32]
    covariances: Floats
    stereo: Floats
    motion: dict[str, Doubles] | None


def features_from(c: FeatureSet) -> Features:
    descriptors = copied(c.descriptors, np.uint8, c.count, c.dimension // 8) if c.binary else \
        copied(c.descriptors, np.float32, c.count, c.dimension)
    return Features(copied(c.features, np.float32, c.count, 5), descriptors if c.descriptors else None, (c.width, c.height), c.weights,
                    copied(c.patches, np.uint8, c.count, c.patch_side, c.patch_side) if c.patch_side else None)


def geometry_from(c: MatchSet) -> Geometry | None:
    kind, matrix = GEOMETRIES[c.fits], np.array(c.matrix[:]).reshape(3, 3)
    if kind != "essential":
        return Geometry(kind, matrix) if kind else None
    return Geometry(kind, matrix, np.array(c.rotation[:]).reshape(3, 3), np.array(c.translation[:]) if any(c.translation) else None)


def matches_from(c: MatchSet) -> Matches:
    rows = copied(c.matches, np.int32, c.count, 3)
    return Matches(rows[:, :2].copy(), copied(c.first, np.float32, c.count, 5), copied(c.second, np.float32, c.count, 5),
                   rows[:, 2].copy().view(np.float32), geometry_from(c), copied(c.scores, np.float32, c.count) if c.scores else None)


def loop_from(frame: int, c: MatchSet) -> dict[str, Any]:
    rows = copied(c.matches, [("i", np.int32), ("j", np.int32), ("distance", np.float32)], c.count)
    geometry = {"kind": GEOMETRIES[c.fits], "matrix": c.matrix[:]}
    if geometry["kind"] == "essential":
        geometry.update(rotation=c.rotation[:], translation=c.translation[:] if any(c.translation) else None)
    return {"frame": frame, "matches": [list(row) for row in rows.tolist()], "geometry": geometry if c.fits else None}


def stereo_from(c: TrackedFrame) -> Floats:
    rows = copied(c.stereo, np.float32, c.stereo_count, 6)
    rows[:, 0] = rows[:, 0].copy().view(np.int32)
    return rows[:, :3].copy() if np.isnan(rows).any() else rows


def frame_from(c: TrackedFrame) -> Frame:
    features = features_from(c.features.contents)
    targets = [Target(bool(t.visible), t.x, t.y, np.array(t.corners[:], np.float32).reshape(4, 2) if t.is_box else None, c.confidences[k])
               for k, t in enumerate(c.targets[:c.target_count])]
    return Frame(c.number, c.reference if c.reference >= 0 else None, copied(c.tracks, np.int64, len(features)), features,
                 matches_from(c.matches.contents), targets, loop_from(c.loop_frame, c.loop.contents) if c.loop else None,
                 copied(c.moving, np.int32, c.moving_count),
                 copied(c.covariances, np.float32, len(features), 3)[:, [[0, 1], [1, 2]]], stereo_from(c),
                 {"rotation": np.reshape(c.rotation[:], (3, 3)), "translation": np.array(c.translation[:])} if c.has_motion else None)


@contextmanager
def lent(features: Features) -> Iterator[Any]:
    """The library's copy of them."""
    if not isinstance(features, Features):
        raise TypeError(f"expected Features, not {type(features).__name__}; match_images takes pictures")
    if features.descriptors is None:
        raise ValueError("the features have no descriptors")
    keypoints, descriptors = keypoint_rows(features.keypoints), np.asarray(features.descriptors)
    if descriptors.ndim != 2 or len(descriptors) != len(keypoints):
        raise ValueError(f"{len(keypoints)} keypoints need as many rows of descriptors, not an array of {descriptors.shape}")
    binary = descriptors.dtype == np.uint8
    if binary:
        descriptors = np.pad(descriptors, ((0, 0), (0, -descriptors.shape[1] % 4)))
    descriptors = np.ascontiguousarray(descriptors, np.uint8 if binary else np.float32)
    arrays = FeatureSet(len(keypoints), address(keypoints), descriptors.shape[1] * (8 if binary else 1), binary, address(descriptors),
                        *features.size, features.weights)
    if features.patches is not None:
        patches = np.ascontiguousarray(features.patches, np.uint8)
        if patches.shape != (len(keypoints), patches.shape[-1], patches.shape[-1]):
            raise ValueError(f"{len(keypoints)} keypoints need as many square patches, not an array of {patches.shape}")
        arrays.patch_side, arrays.patches = patches.shape[-1], address(patches)
    with made(FeatureSet, "ps_feature_set_free") as copy:
        call("ps_feature_set_create", ctypes.byref(arrays), ctypes.byref(copy))
        yield copy
