"""Writes features and matches in the HDF5 files of hloc (Hierarchical-Localization). Like hloc, it needs h5py and OpenCV.

hloc has one list of keypoints for each picture, so give it the results of Engine.extract and Engine.match.
"""
import itertools
import os
import warnings
from collections.abc import Mapping
from typing import Any

import h5py
import numpy as np

from ._arguments import Path
from ._results import Features, Matches

__all__ = ["write_features", "write_matches"]


def replace_group(file: Any, name: str, arrays: Mapping[str, Any]) -> None:
    if name in file:
        del file[name]
    file.create_group(name).update(arrays)


def check_name(name: str) -> None:
    if name.split() != [name] or name.startswith("/") or name.endswith("/"):
        raise ValueError(f"hloc needs a picture's path relative to its folder of pictures, without white space, not {name!r}")


def as_stored(features: Features, picture: str, upright: bool) -> tuple[Any, tuple[int, int]]:
    """The keypoints and the size in the picture's pixels as they are stored, since hloc reads it without its EXIF orientation."""
    keypoints = features.keypoints.copy()
    if not os.path.isfile(picture):
        warnings.warn("a picture was not found, so its keypoints are wrong for hloc if it has an EXIF orientation; "
                      "give hloc's folder of pictures as `images`", stacklevel=3)
        return keypoints, features.size
    import cv2
    data = np.fromfile(picture, np.uint8)
    stored = cv2.imdecode(data, cv2.IMREAD_GRAYSCALE | cv2.IMREAD_IGNORE_ORIENTATION)
    if stored is None:
        raise ValueError(f"hloc cannot read {picture}")
    height, width = stored.shape
    shown = cv2.imdecode(data, cv2.IMREAD_GRAYSCALE) if upright else stored
    if tuple(features.size) != shown.shape[::-1]:
        shown = stored
    if tuple(features.size) != shown.shape[::-1]:
        raise ValueError(f"{picture} has {width}x{height} pixels, but the features are of {features.size[0]}x{features.size[1]}")
    # Which orientations are applied depends on the format and on OpenCV's version, so the pixels are asked, and not the tag.
    swap, down, across = next((swap, down, across) for swap, down, across in itertools.product((False, True), (1, -1), (1, -1))
                              if np.array_equal((shown.T if swap else shown)[::down, ::across], stored))
    order, signs = [1, 0] if swap else [0, 1], np.array([across, down])
    keypoints[:, :2] = keypoints[:, order] * signs + (signs < 0) * [width - 1, height - 1]
    x, y = (np.column_stack([np.cos(keypoints[:, 3]), np.sin(keypoints[:, 3])])[:, order] * signs).T
    keypoints[:, 3] = np.arctan2(y, x) if swap or min(signs) < 0 else keypoints[:, 3]
    return keypoints, (width, height)


def write_features(path: Path, name: str, features: Features, *, images: Path = ".", upright: bool = True) -> None:
    """Adds a picture's features to the file, or replaces them. The name is its path within `images`, hloc's folder of pictures.

    The features are taken to be of the upright picture, as cv2.imread gives it, and are turned into the frame that hloc sees.
    Give `upright=False` if you read the picture without its EXIF orientation.
    """
    check_name(name)
    if features.descriptors is None or not all(features.size):
        raise ValueError("hloc needs the descriptors and the picture's size")
    keypoints, size = as_stored(features, os.path.join(os.fsdecode(images), name), upright)
    descriptors = features.descriptors
    if descriptors.dtype == np.uint8:
        descriptors = 2.0 * np.unpackbits(descriptors, axis=1, bitorder="little") - 1
    lengths = np.linalg.norm(descriptors, axis=1, keepdims=True)  # hloc compares by dot products of unit vectors
    descriptors = descriptors / np.where(lengths > 0, lengths, 1)
    with h5py.File(path, "a") as file:
        replace_group(file, name, {"keypoints": keypoints[:, :2], "descriptors": descriptors.T.astype(np.float32),
                                   "scales": keypoints[:, 2], "oris": np.degrees(np.nan_to_num(keypoints[:, 3])),
                                   "scores": keypoints[:, 4], "image_size": np.array(size)})
        file[name]["keypoints"].attrs["uncertainty"] = 1.0  # in pixels; hloc scales its epipolar tolerance by it


def write_matches(path: Path, first_name: str, second_name: str, first: Features, matches: Matches) -> None:
    """Adds the matches of a pair to the file, or replaces them. `first` has the first picture's features.

    A match's score is 1 / (1 + distance).
    """
    check_name(first_name)
    check_name(second_name)
    rows = matches.indices[:, 0]
    if np.any(rows >= len(first)) or not np.array_equal(first.points[rows], matches.first):
        raise ValueError("the matches do not start from these features; use Engine.match")
    partners, scores = np.full(len(first), -1, np.int32), np.zeros(len(first), np.float32)
    partners[rows], scores[rows] = matches.indices[:, 1], 1 / (1 + matches.distances)
    with h5py.File(path, "a") as file:
        replace_group(file, "/".join(name.replace("/", "-") for name in (first_name, second_name)),
                      {"matches0": partners, "matching_scores0": scores})
