#!/usr/bin/python3
"""Pictures from instruments and cameras, written here byte by byte, must match as plain ones do."""
import json
import os
import struct
from pathlib import Path

import cv2
import numpy as np

from scenes import texture
from support import QUICK, frames_of, main, patchstream

HEIGHT, WIDTH = 180, 240
SCENE = cv2.GaussianBlur(cv2.cvtColor(texture(1), cv2.COLOR_BGR2GRAY), (0, 0), 0.8)
STEP = np.array([4, 2])
KIND, DESCRIPTION, NO_DATA = 254, 270, 42113


def view(index, scene=SCENE):
    x, y = STEP * index
    return scene[y:y + HEIGHT, x:x + WIDTH]


def save_tiff(path, pages, order="<", wide=False):
    """A page is its pixels, its further tags, and perhaps a page below it."""
    pointer, counter = ("Q", "Q") if wide else ("I", "H")
    room = struct.calcsize(pointer)
    out = bytearray((b"II" if order == "<" else b"MM") + (struct.pack(order + "3H", 43, 8, 0) if wide else struct.pack(order + "H", 42)))
    out += bytes(room)

    def append(data):
        out.extend(bytes(len(out) % 2) + data)
        return len(out) - len(data)

    def directory(pixels, more, child=None):
        bands = pixels.size // (pixels.shape[0] * pixels.shape[1])
        tags = {256: [pixels.shape[1]], 257: [pixels.shape[0]], 258: [8 * pixels.itemsize] * bands, 259: [1], 262: [1 + (bands == 3)],
                273: [append(pixels.astype(pixels.dtype.newbyteorder(order)).tobytes())], 277: [bands], 278: [pixels.shape[0]],
                279: [pixels.nbytes], 339: [1 + "uif".index(pixels.dtype.kind)] * bands, **more}
        if child:
            tags[330] = [directory(*child)]
        rows = b""
        for tag, value in sorted(tags.items()):
            if isinstance(value, str):
                kind, value = 2, value.encode() + b"\0"
            else:
                kind = 1 if isinstance(value, bytes) else 4 if tag in (KIND, 273, 279, 330) else 3
            data = value if kind < 3 else struct.pack(f"{order}{len(value)}{'HI'[kind - 3]}", *value)
            data = data.ljust(room, b"\0") if len(data) <= room else struct.pack(order + pointer, append(data))
            rows += struct.pack(order + "HH" + pointer, tag, kind, len(value)) + data
        return append(struct.pack(order + counter, len(tags)) + rows + bytes(room))

    link = room
    for page in pages:
        struct.pack_into(order + pointer, out, link, directory(*page))
        link = len(out) - room
    Path(path).write_bytes(out)


def match(*arguments):
    patchstream("match", *arguments, *QUICK, "--quiet", "--jsonl", "m.jsonl")
    return frames_of("m.jsonl")


def damaged():
    return json.loads(Path("m.jsonl").read_text().splitlines()[-1])["damaged"]


def right(frames, index=1, steps=1, among=None):
    """The matches that moved as the view did, and that start where `among` is true."""
    pairs = np.array(frames[index]["matches"]).reshape(-1, 3)[:, :2].astype(int)
    before, after = (np.array([k[:2] for k in frames[index - 1 + i]["keypoints"]]).reshape(-1, 2)[pairs[:, i]] for i in (0, 1))
    good = np.linalg.norm(before - after - steps * STEP, axis=1) < 1
    return (good if among is None else good & among[before[:, 1].astype(int), before[:, 0].astype(int)]).sum()


def pair(scene, tags=None):
    for index in (0, 1):
        save_tiff(f"{index}.tif", [(view(index, scene), tags or {})])
    return match("0.tif", "1.tif")


def bright_and_dead_pixels_do_not_drown_the_scene():
    random = np.random.default_rng(1)
    plain = pair(SCENE)
    spots = np.zeros(SCENE.shape, np.uint8)
    for x, y in random.integers(0, 500, (200, 2)).tolist():
        cv2.circle(spots, (x, y), 2, 1, -1)
    sun = cv2.GaussianBlur(cv2.circle(np.zeros(SCENE.shape), (60, 40), 45, 1, -1), (0, 0), 4)
    column = np.arange(500) % 100 * np.ones((500, 1))
    heat, sky = SCENE + 20000.0, np.arange(500)[:, None] * np.ones(500) < 100
    for scene, spoilt in [((heat + 30000.0 * spots).astype("u2"), spots), ((heat + 40000 * sun).astype("u2"), sun > 1e-3),
                          (np.select([column == 10, column == 60], [0, 65535], heat).astype("u2"), column % 50 == 10),
                          (np.where(sky, random.normal(900, 5, sky.shape), heat).astype("u2"), sky),
                          (np.dstack([SCENE + 30000.0 * spots] * 3).astype("u2"), spots),
                          ((SCENE / 1e4 - 3 + 1e6 * sun).astype("f4"), sun > 0), ((SCENE - 3e4 * spots).astype("i2"), spots)]:
        clear = view(0, cv2.dilate(spoilt.astype("u1"), np.ones((15, 15)))) == 0
        assert right(pair(scene), among=clear) >= 0.5 * right(plain, among=clear) > 10


def a_few_bright_things_on_noise_keep_their_detail():
    cell = cv2.circle(np.zeros(SCENE.shape), (120, 90), 40, 1, -1)
    noise = cv2.GaussianBlur(np.random.default_rng(1).normal(0, 60, SCENE.shape), (0, 0), 0.8)
    scene = (1000 + noise + cell * SCENE * 200).astype("u2")
    inside = view(0, cv2.erode(cell, np.ones((15, 15)))) > 0
    assert right(pair(scene), among=inside) >= 0.5 * right(pair(SCENE), among=inside) > 2


def the_sun_in_a_thermal_video_leaves_the_rest_in_view():
    sun = cv2.GaussianBlur(cv2.circle(np.zeros((HEIGHT, WIDTH)), (60, 40), 25, 1, -1), (0, 0), 3)
    plain = right(pair(SCENE))
    for kind, name in [("<u2", "gray16le"), ("<f4", "grayf32le")]:
        np.array([view(i) * 2.0 + 8000 + 50000 * sun for i in range(3)]).astype(kind).tofile("heat.raw")
        assert right(match("heat.raw", "--size", f"{WIDTH}x{HEIGHT}", "--format", name), 2) >= 0.5 * plain > 30


def a_declared_gap_is_read_as_nan_is():
    def with_gap(kind, value):
        scene = (SCENE + 1000.0).astype(kind)
        scene[:70] = value
        return pair(scene, {NO_DATA: str(value)})[0]["keypoints"]
    wanted = with_gap("f4", np.nan)
    assert len(wanted) > 30
    for kind, value in [("f4", -9999), ("f4", 900.1), ("f4", -3.4028234663852886e+38), ("i2", -32768), ("u2", 0), ("u2", 1400)]:
        assert with_gap(kind, value) == wanted, (kind, value)


def pages_of_one_size_are_frames():
    small = view(0)[::4, ::4]
    pages = [(small, {KIND: [1]})] + [page for i in range(5) for page in [(view(i), {}), (small, {}), (view(9), {KIND: [4]})]]
    for order, wide in [("<", False), (">", False), (">", True), ("<", True)]:
        save_tiff("stack.tif", pages, order, wide)
        frames = match("stack.tif", "--start", 1, "--every", 2, "--rate", 10)
        assert [(f["source_frame"], f["time"], f["width"]) for f in frames] == [(1, 0.1, WIDTH), (3, 0.3, WIDTH)]
        assert right(frames, steps=2) > 60 and not damaged()
    save_tiff("pyramid.tif", [(view(0), {}, (view(0)[::2, ::2], {KIND: [1]})), (small, {KIND: [1]})])
    save_tiff("below.tif", [(small, {KIND: [1]}, (view(1), {}))])
    assert right(match("below.tif", "--reference", "pyramid.tif")) > 60
    os.mkdir("set")
    for name, target in [("1.tif", "pyramid.tif"), ("2.tif", "stack.tif"), ("3.tif", "below.tif")]:
        os.link(target, "set/" + name)
    assert [f["source"] for f in match("set")] == ["set/1.tif", "set/3.tif"] + ["set/2.tif"] * 5
    patchstream("index", "stack.tif", "--out", "places", *QUICK)
    assert json.loads(patchstream("locate", "below.tif", "--index", "places", "--json"))["results"]


def a_series_that_is_cut_short_is_damaged():
    save_tiff("stack.tif", [(view(i), {}) for i in range(4)])
    os.truncate("stack.tif", os.path.getsize("stack.tif") * 6 // 10)
    assert len(match("stack.tif")) == 2 and damaged() == 1
    save_tiff("stack.tif", [(view(0), {DESCRIPTION: "ImageJ=1.54f\nimages=7\n"})])
    assert len(match("stack.tif")) == 1 and damaged() == 6


def raw_files_are_developed_whatever_their_name():
    def save_raw(path, index, orientation=1):
        sensor = ((view(index) / 255) ** 2.2 * 4095).astype("u2")
        thumbnail = np.dstack([view(index)[::4, ::4]] * 3)
        save_tiff(path, [(thumbnail, {KIND: [1], 271: "Maker", 274: [orientation], 50706: b"\1\4\0\0", 50708: "Maker One"},
                          (sensor, {KIND: [0], 262: [32803], 33421: [2, 2], 33422: b"\0\1\1\2", 50717: [4095]}))])
    os.mkdir("set")
    for index, name in enumerate(["a.DNG", "b.nef", "c.tif", "d.dng"]):
        save_raw("set/" + name, index)
    cv2.imwrite("set/d.JPG", view(3))
    frames = match("set")
    assert [f["source"][4:] for f in frames] == ["a.DNG", "b.nef", "c.tif", "d.JPG"]
    assert all(right(frames, i) > 40 for i in (1, 2, 3))
    save_raw("turned.dng", 1, orientation=6)
    cv2.imwrite("upright.png", np.rot90(view(1), -1))
    assert right(match("turned.dng", "upright.png"), steps=0) > 40
    save_tiff("other.cr2", [(np.dstack([view(0)] * 3), {})])
    assert "other.cr2 as a camera's raw file" in patchstream("match", "other.cr2", status=1)


def padding_in_a_jpeg_is_no_damage_and_hides_none():
    for options in ([], [cv2.IMWRITE_JPEG_PROGRESSIVE, 1], [cv2.IMWRITE_JPEG_RST_INTERVAL, 30]):
        file = cv2.imencode(".jpg", view(0), options)[1].tobytes()
        padded = file.replace(b"\xff\xdb", b"\0pad\xff\xdb", 1).replace(b"\xff\xd1", bytes(20) + b"\xff\xd1")[:-2] + bytes(99) + file[-2:]
        Path("plain.jpg").write_bytes(file)
        Path("padded.jpg").write_bytes(padded)
        plain, other = match("plain.jpg", "padded.jpg", "--config", "redetect")
        assert plain["keypoints"] == other["keypoints"] and not damaged()
        Path("cut.jpg").write_bytes(padded[:len(padded) * 3 // 4])
        assert len(match("cut.jpg")) == damaged() == 1
    Path("long.jpg").write_bytes(file.replace(b"\xff\xd1", bytes(range(200)) + b"\xff\xd1"))  # as a scan that ends early leaves it
    assert len(match("long.jpg")) == damaged() == 1


def no_drawing_is_rendered():
    drawing = '<svg xmlns="http://www.w3.org/2000/svg" width="99" height="99"><circle cx="50" cy="50" r="9"/></svg>'
    header = '<?xml version="1.0"?>\n'
    for name, text in [("a.jpg", header + drawing), ("b.jpg", drawing), ("c.svg", header + drawing), ("d.mp4", header + drawing),
                       ("list.txt", "ffconcat version 1.0\nfile c.svg\n")]:
        Path(name).write_text(text)
        assert name in patchstream("match", name, status=1)
    assert "SVG" in patchstream("match", "-", status=1, input=header + drawing)


main(bright_and_dead_pixels_do_not_drown_the_scene, a_few_bright_things_on_noise_keep_their_detail,
     the_sun_in_a_thermal_video_leaves_the_rest_in_view, a_declared_gap_is_read_as_nan_is, pages_of_one_size_are_frames,
     a_series_that_is_cut_short_is_damaged, raw_files_are_developed_whatever_their_name,
     padding_in_a_jpeg_is_no_damage_and_hides_none, no_drawing_is_rendered)
