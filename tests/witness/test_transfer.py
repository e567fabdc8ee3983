#!/usr/bin/python3
"""Labelled pictures in `eval` and `train`, with NumPy as the witness of the scores."""
import gzip
import json
import os
import shutil
import struct
import subprocess
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from support import PROGRAM, main, patchstream, real_data

SET = "a-images-idx3-ubyte"
SPLIT = [SET + "@even", "--train", SET + "@odd"]


def idx(values: np.ndarray) -> bytes:
    return struct.pack(f">HBB{values.ndim}I", 0, 8, values.ndim, *values.shape) + values.astype("u1").tobytes()


def save_idx(pictures: np.ndarray, labels: np.ndarray) -> None:
    Path(SET).write_bytes(idx(pictures))
    Path("a-labels-idx1-ubyte").write_bytes(idx(labels))


def save_folders(folder: str, pictures: np.ndarray, labels: np.ndarray, names: list[str]) -> None:
    for number, (picture, label) in enumerate(zip(pictures, labels)):
        Path(folder, names[label]).mkdir(parents=True, exist_ok=True)
        cv2.imwrite(f"{folder}/{names[label]}/{number}.bmp", picture)


def blends(count: int, noise: float) -> tuple[np.ndarray, np.ndarray]:
    """Each picture is the pattern of its class, and some of the others'."""
    random = np.random.default_rng(1)
    labels = random.integers(0, 3, count)
    weights = np.eye(3)[labels] + random.normal(0, noise, (count, 3))
    return (128 + 20 * weights @ random.normal(size=(3, 64 * 64))).clip(0, 255).astype("u1").reshape(-1, 64, 64), labels


def stripes(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each class has a direction, and each picture its own wavelength and phase."""
    random = np.random.default_rng(2)
    labels = np.arange(count) // 2 % 3
    y, x = np.mgrid[:20, :27]
    waves = [np.sin((x * np.cos(label) + y * np.sin(label)) * random.uniform(0.7, 1.3) + random.uniform(0, 7)) for label in labels]
    return (128 + 100 * np.array(waves)).astype("u1"), labels


def results(*arguments: str) -> list[dict[str, Any]]:
    return list(json.loads(patchstream("eval", *arguments, "--json"))["results"])


def refused(status: int, words: str, *arguments: str) -> None:
    said = patchstream(*arguments, status=status)
    assert words in said and said.count("\n") == 1, said


def neighbours_and_clusters_score_as_numpy_does() -> None:
    pictures, labels = blends(120, 0.6)
    save_idx(pictures, labels)
    raw = pictures.reshape(120, -1).astype(float)
    raw = (raw - raw.mean(1, keepdims=True)) / (raw.std(1, keepdims=True) + 0.01)
    known, truths = labels[::2], labels[1::2]
    for distance, power in ("l2", 2), ("l1", 1):
        order = np.array([(np.abs(raw[::2] - query) ** power).sum(1).argsort() for query in raw[1::2]])
        methods = [word for k in (1, 4, 9) for word in ("--method", f"neighbours={k}")]
        for k, result in zip((1, 4, 9), results(*SPLIT, "--model", "raw", "--distance", distance, *methods), strict=True):
            answers = [max(row, key=list(row).count) for row in known[order[:, :k]]]
            assert abs(result["accuracy"] - 100 * np.mean(answers == truths)) < 1e-3 and 50 < result["accuracy"] < 95
            assert result["count"] == 60 and result["clusters"] is None
            for bound in np.array(result["accuracy_interval"]) / 100:  # Wilson's bounds solve this
                assert abs(abs(result["accuracy"] / 100 - bound) - 1.96 * np.sqrt(bound * (1 - bound) / 60)) < 1e-5
    clusters = raw.argmax(1)
    names = {c: np.bincount(known[clusters[::2] == c]).argmax() for c in clusters[::2]}
    result, = results(*SPLIT, "--model", "raw", "--method", "largest")
    assert result["clusters"] == len(names) and set(clusters) - set(names)
    assert abs(result["accuracy"] - 100 * np.mean([names.get(c, -1) for c in clusters[1::2]] == truths)) < 1e-3


def kmeans_finds_classes_that_lie_apart() -> None:
    pictures, labels = blends(60, 0.05)
    save_idx(pictures, labels)
    one, many = results(*SPLIT, "--model", "raw", "--method", "kmeans=1", "--method", "kmeans=12")
    assert abs(one["accuracy"] - 100 * np.mean(labels[1::2] == np.bincount(labels[::2]).argmax())) < 1e-3
    assert (many["accuracy"], many["clusters"]) == (100, 12)
    assert results(*SPLIT, "--model", "raw", "--method", "kmeans=12", "--distance", "hamming")[0]["accuracy"] == 100


def words_tell_textures_apart_and_learn_nothing_from_random_labels() -> None:
    pictures, labels = stripes(48)
    words = [*SPLIT, "--model", "sift", "--method", "words=9", "--set", "eval.stride=6"]
    save_idx(pictures, labels)
    assert results(*words)[0]["accuracy"] == 100
    save_idx(pictures, np.random.default_rng(3).permutation(labels))
    alone, together = (results(*words, "--set", f"cpu.threads={threads}") for threads in (1, 3))
    assert alone == together and alone[0]["accuracy"] < 60


def folders_and_gzip_read_like_plain_files() -> None:
    pictures, labels = blends(40, 0.6)
    save_idx(pictures, labels)
    wanted = results(*SPLIT, "--model", "raw")[0]["accuracy"]
    Path("B-IMAGES.IDX3-UBYTE.GZ").write_bytes(gzip.compress(idx(pictures)))
    Path("b-labels.idx1-ubyte").write_bytes(idx(labels))
    assert results("B-IMAGES.IDX3-UBYTE.GZ@Even", "--train", SET + "@odd", "--model", "raw")[0]["accuracy"] == wanted
    save_folders("known@2", pictures[::2], labels[::2], ["<b>", "cat", "Dog"])
    save_folders("new", pictures[1::2], labels[1::2], ["<b>", "Cat", "dog"])
    assert results("new/", "--train", "known@2", "--model", "raw")[0]["accuracy"] == wanted
    assert patchstream("eval", "new/@odd@6", "--check") == "new@odd@6: 6 pictures, 3 classes\n"
    patchstream("eval", "new", "--train", "known@2", "--model", "fast", "--method", "kmeans=4", "--report", "r.html")
    page = Path("r.html").read_text()
    assert "<b>" not in page and "&#60;b&#62;" in page and "The mean test picture" in page
    Path("new/notes.txt").touch()
    said = subprocess.run([PROGRAM, "eval", "new@odd", "--train", "new", "--model", "raw"], capture_output=True, text=True).stderr
    assert "left out 1 file" in said and "10 of the pictures are also trained on" in said and "lies in a folder" not in said
    said = subprocess.run([PROGRAM, "eval", ".", "--check"], capture_output=True, text=True).stderr
    assert "counts as class known@2" in said


def training_on_classes_brings_them_together() -> None:
    save_idx(*stripes(120))
    Path("small.ini").write_text("preset = l4\n[network]\ninput = 16\nlayers = conv 8 size=3, relu, avgpool 14, dense 4\n"
                                 "[optimizer]\nkind = adam\nrate = 0.03\n[train]\nbatch = 16\n")
    accuracies = []
    for steps in 0, 60:
        patchstream("train", SET + "@odd", "--config", "small.ini", "--steps", steps, "--out", "m")
        accuracies.append(results(*SPLIT, "--model", "m", "--method", "kmeans=3")[0]["accuracy"])
    assert accuracies[0] < 90 and accuracies[1] == 100, accuracies


def a_model_of_single_patches_sees_no_labels() -> None:
    pictures, labels = stripes(24)
    for name, given in ("true", labels), ("none", 0 * labels):
        save_idx(pictures, given)
        patchstream("train", SET, "--config", "grbm", "--steps", 1, "--out", name,
                    *(f"--set=encoder.{key}=8" for key in ("input", "components", "units")))
    assert Path("true").read_bytes() == Path("none").read_bytes()


def bad_files_are_refused() -> None:
    pictures, labels = stripes(6)
    save_idx(pictures, labels)
    good, packed = idx(pictures), gzip.compress(idx(pictures))
    header = good[:4]
    for contents, words in [(b"", "not an IDX"), (b"P5 1 1 255 x", "not an IDX"), (good[:9], "cut short in its header"),
                            (good[:-1], "promises 3240"), (good + b"\0", "more than its header"), (idx(labels), "has 1 dimension,"),
                            (b"\0\0\x0d" + good[3:], "only unsigned bytes"), (packed[:-4], "cut short"),
                            (gzip.compress(idx(np.zeros((6, 99, 99))))[:-8], "cut short"),
                            (gzip.compress(idx(np.zeros((6, 62, 44))))[:-1], "cut short"),
                            (packed[:-8] + bytes(4) + packed[-4:], "damaged"), (idx(pictures[:5]), "has 6 labels"),
                            (header + struct.pack(">3I", 6, 0, 5), "is empty"),
                            (header + struct.pack(">3I", 1, 40000, 1), "32768 pixels"),
                            (header + struct.pack(">3I", 60000, 999, 999), "1024 MiB"),
                            (idx(np.zeros((2 ** 20 + 1, 1, 1))), "1048576 pictures")]:
        Path(SET).write_bytes(contents)
        refused(1, words, "eval", SET, "--check")
    Path("lone-images-idx3-ubyte").write_bytes(good)
    refused(1, "no labels beside it", "train", "lone-images-idx3-ubyte", "--out", "m")
    save_folders("set", pictures, labels, ["a", "b", "c"])
    shutil.copytree("set", "piped")
    os.mkfifo("piped/a/pipe.png")
    patchstream("eval", "piped", "--check")
    shutil.copytree("set", "other")
    Path("other/c").rename("other/d")
    refused(1, "class d, and set has none", "eval", "other", "--train", "set")
    refused(1, "has two pictures", "train", "set@odd", "--out", "m")
    Path("set/b/9.bmp").write_text("no picture")
    refused(1, "set/b/9.bmp", "eval", "set", "--check")
    Path("other/a/nested").mkdir()
    Path("other/a/nested/INFO.TXT").touch()
    refused(1, "is not a scene", "train", "other", "--out", "m")


def bad_requests_are_refused() -> None:
    save_idx(*stripes(6))
    for words, *arguments in [("--train names", SET), ("not @half", SET + "@half", "--check"), ("@7 of 6", SET + "@7", "--check"),
                              ("@0 of 6", SET + "@0", "--check"), ("one set", SET, *SPLIT), ("not 'svm'", *SPLIT, "--method=svm"),
                              ("from 1 to 100", *SPLIT, "--method=neighbours=0"), ("no number", *SPLIT, "--method=largest=1"),
                              ("only 3 pictures", *SPLIT), ("only 3 pictures", *SPLIT, "--method=kmeans=4"),
                              ("binary code", *SPLIT, "--method=largest", "--distance=hamming"),
                              ("not for labelled", *SPLIT, "--frames=3"), ("input", *SPLIT, "--report", "a-labels-idx1-ubyte")]:
        refused(2, words, "eval", *arguments)
    refused(2, "input", "train", SET + "@odd", "--out", SET)
    refused(2, "takes a scene", "train", SET + "@odd", "--validate", SET + "@even", "--out", "m")


def real_digits_are_told_apart() -> None:
    digits = real_data("digits/t10k-images-idx3-ubyte.gz")
    raw, learned = results(f"{digits}@even@300", "--train", f"{digits}@odd@500", "--model", "raw", "--model", "default")
    assert 80 < raw["accuracy"] < learned["accuracy"]


main(neighbours_and_clusters_score_as_numpy_does, kmeans_finds_classes_that_lie_apart,
     words_tell_textures_apart_and_learn_nothing_from_random_labels, folders_and_gzip_read_like_plain_files,
     training_on_classes_brings_them_together, a_model_of_single_patches_sees_no_labels, bad_files_are_refused,
     bad_requests_are_refused, real_digits_are_told_apart)
