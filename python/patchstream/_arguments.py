"""The caller's pictures, keypoints and settings, as the library takes them."""
import os
import re
from collections.abc import Mapping
from ctypes import byref, c_void_p
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._library import ColourImage, GreyImage, call

Channels = Literal["bgr", "rgb"]
Path = str | os.PathLike[str]
Settings = Mapping[str, object] | str | None
Camera = ArrayLike | None

MAX_PIXELS = 1 << 26
POINT_SIGMA = 2.0  # of a keypoint that comes as x and y alone


def address(array: NDArray[Any]) -> c_void_p:
    return c_void_p(array.ctypes.data)


def c_text(text: Path | None) -> bytes | None:
    if text is None:
        return None
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise ValueError("embedded null byte")
    return encoded


def choose(name: str, value: str, choices: tuple[str, ...]) -> int:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return choices.index(value)


def is_bgr(channels: Channels) -> bool:
    return bool(choose("channels", channels, ("rgb", "bgr")))


def checked(picture: ArrayLike) -> NDArray[np.uint8]:
    """Height x width, or with 3 or 4 channels."""
    if picture is None:
        raise TypeError("the picture is None; cv2.imread returns that for a file that it cannot read")
    array = np.asarray(picture)
    if array.dtype != np.uint8:
        raise TypeError(f"a picture must be an array of uint8, from 0 to 255, not of {array.dtype}")
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[:, :, 0]
    if array.ndim != 2 and (array.ndim != 3 or array.shape[2] not in (3, 4)):
        raise ValueError(f"a picture is height x width, with 1, 3 or 4 channels after that, not {array.shape}")
    height, width = array.shape[:2]
    if not 0 < height * width <= MAX_PIXELS:
        raise ValueError(f"a picture must have from 1 to {MAX_PIXELS} pixels, not {width}x{height}")
    return array


def colour(picture: ArrayLike, bgr: bool) -> Any:
    """A pointer to a ps_colour_image, which keeps its pixels alive. Nothing is copied."""
    array = checked(picture)
    rgb = np.broadcast_to(array[:, :, None], (*array.shape, 3)) if array.ndim == 2 else array[:, :, 2::-1] if bgr else array
    image = ColourImage(address(rgb), array.shape[1], array.shape[0], *rgb.strides)
    image.owner = array
    return byref(image)


def grey(picture: ArrayLike, bgr: bool) -> Any:
    """Likewise to a ps_grey_image. Grey rows are not copied."""
    array = checked(picture)
    height, width = array.shape[:2]
    if array.ndim == 3:
        source, array = colour(array, bgr), np.empty((height, width), np.uint8)
        call("ps_colour_to_grey", source, address(array))
    elif array.strides[1] != 1 or abs(array.strides[0]) < width:
        array = array.copy()
    image = GreyImage(address(array), width, height, array.strides[0])
    image.owner = array
    return byref(image)


def grey_mask(mask: ArrayLike | None) -> Any:
    if mask is None:
        return None
    array = np.asarray(mask)
    return grey(np.where(array, 255, 0).astype(np.uint8) if array.dtype == bool else array, True)


def keypoint_rows(keypoints: Any) -> NDArray[np.float32]:
    """N x 5 from rows of x, y[, sigma[, angle[, response]]], or from cv2.KeyPoint."""
    if len(keypoints) and hasattr(keypoints[0], "pt"):
        keypoints = [(*k.pt, k.size / 2, np.nan if k.angle == -1 else np.radians(k.angle), k.response) for k in keypoints]
    given = np.asarray(keypoints, np.float32) if len(keypoints) else np.empty((0, 5), np.float32)
    if given.ndim == 3 and given.shape[1] == 1:  # as OpenCV lists points
        given = given[:, 0]
    if given.ndim != 2 or not 2 <= given.shape[1] <= 5:
        raise ValueError(f"keypoints are rows of x, y[, sigma[, angle[, response]]], not an array of {given.shape}")
    rows = np.tile(np.array([0, 0, POINT_SIGMA, np.nan, 0], np.float32), (len(given), 1))
    rows[:, :given.shape[1]] = given
    return rows


def calibration(camera: Camera) -> str | None:
    if camera is None or isinstance(camera, str):
        return camera
    numbers = np.asarray(camera, float)
    if numbers.shape == (3, 3):
        numbers = numbers[[0, 1, 0, 1], [0, 1, 2, 2]]
    if numbers.ndim != 1:
        raise ValueError(f"a camera is a 3 x 3 matrix, or fx, fy, cx, cy and any distortion, not an array of {numbers.shape}")
    return ",".join(f"{number:.9g}" for number in numbers)


def settings_text(settings: Settings, keypoints: int | None, geometry: str | None = None, camera: Camera = None,
                  adapt: bool = False, baseline: float | None = None, rig: Path | None = None) -> bytes | None:
    """INI text, in which the named arguments have the last word."""
    named = {"detector.keypoints": keypoints, "matcher.geometry": geometry, "camera.calibration": calibration(camera),
             "adapt.enabled": "yes" if adapt else None, "camera.baseline": baseline,
             "camera.rig": None if rig is None else os.fsdecode(rig)}
    lines, pairs = ([settings, "[]"], {}) if isinstance(settings, str) else ([], dict(settings or {}))
    pairs.update({key: value for key, value in named.items() if value is not None})
    for key in sorted(pairs, key=lambda key: key != "preset"):
        lines.append(f"{key} = {pairs[key]}")
        if re.search(r"[\r\n]|(^|\s)[#;]|^\s*\[", lines[-1]):
            raise ValueError(f"a setting cannot hold a line break or a comment: {lines[-1]!r}")
    return c_text("\n".join(lines))
