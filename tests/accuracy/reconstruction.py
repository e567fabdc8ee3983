#!/usr/bin/python3
"""Reconstructs real scenes with COLMAP's mapper, from the program's matches and from COLMAP's own SIFT.

    reconstruction.py PROGRAM CACHE [SCENE...]

It fails if the program's reconstruction lacks a view or has a larger error, or if the program takes more than a
twentieth of the CPU time of COLMAP's extraction and matching. Those take minutes, so their results are kept in the
folder CACHE. $COLMAP names another COLMAP, and $OPTIONS are passed to `match`.
"""
import json
import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from figures import DATA, Figure, report, rotation

COLMAP = os.environ.get("COLMAP", "colmap")
SCENES = {"fountain": "multiview/fountain", "castle": "multiview/castle", "stone_sign": "footage/mvs_stone_sign.mp4"}

Scores = dict[str, float]


def run(*command: str | Path) -> float:
    """Returns the CPU seconds of the command and its children."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env={**os.environ, "QT_QPA_PLATFORM": "offscreen"})
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def rows(path: Path) -> list[list[str]]:
    return [line.split() for line in path.read_text().splitlines() if not line.startswith("#")]


def camera_error(model: Path, truth: Path) -> float:
    """The mean distance of the cameras from the true ones, after the best similarity (Umeyama, 1991)."""
    found, true = [], []
    for row in rows(model / "images.txt")[::2]:
        w, x, y, z, *shift = map(float, row[1:8])
        found.append(-rotation(np.array([x, y, z, w])).T @ shift)
        matrix = np.loadtxt((truth / row[9]).with_suffix(".P"))
        true.append(-np.linalg.solve(matrix[:, :3], matrix[:, 3]))
    a, b = found - np.mean(found, 0), true - np.mean(true, 0)
    u, sizes, v = np.linalg.svd(b.T @ a)
    signs: Any = np.array([1, 1, np.linalg.det(u @ v)])
    return float(np.linalg.norm(a @ (u * signs @ v).T * (sizes @ signs) / (a * a).sum() - b, axis=1).mean())


def calibrated_error(model: Path, truth: Path) -> float:
    """The camera error after a bundle adjustment with the true calibration. The mapper keeps the principal point in the
    middle, and where that is wrong it causes more of the error than the matches do."""
    matrix = np.loadtxt(min(truth.glob("*.P")))[:, :3]
    k = np.linalg.inv(np.linalg.cholesky(np.linalg.inv(matrix @ matrix.T)).T)
    k /= k[2, 2]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for path in model.glob("*.txt"):
            shutil.copy(path, folder)
        (folder / "cameras.txt").write_text("".join(
            f"{row[0]} PINHOLE {row[2]} {row[3]} {k[0, 0]} {k[1, 1]} {k[0, 2] + 0.5} {k[1, 2] + 0.5}\n"
            for row in rows(model / "cameras.txt")))
        paths = ["--input_path", temporary, "--output_path", temporary]
        run(COLMAP, "bundle_adjuster", *paths, "--BundleAdjustment.refine_focal_length", "0", "--BundleAdjustment.max_num_iterations", "15")
        run(COLMAP, "model_converter", *paths, "--output_type", "TXT")
        return camera_error(folder, truth)


def reconstruct(folder: Path, images: Path, source: Path) -> Scores:
    """Scores the largest model. The errors are those that `colmap model_analyzer` gives."""
    (folder / "sparse").mkdir()
    run(COLMAP, "mapper", "--database_path", folder / "database.db", "--image_path", images, "--output_path", folder / "sparse",
        "--Mapper.num_threads", "1")
    model = max((folder / "sparse").iterdir(), key=lambda path: (path / "images.bin").stat().st_size)
    run(COLMAP, "model_converter", "--input_path", model, "--output_path", model, "--output_type", "TXT")
    points = rows(model / "points3D.txt")
    scores = {"views": len(list(images.glob("*.jpg"))), "registered": len(rows(model / "images.txt")) // 2, "points": len(points),
              "track length": float(np.mean([(len(row) - 8) / 2 for row in points])),
              "reprojection error, px": float(np.mean([float(row[7]) for row in points]))}
    if source.is_dir():
        scores |= {"camera error, mm": 1000 * camera_error(model, source), "calibrated error, mm": 1000 * calibrated_error(model, source)}
    return scores


def with_sift(folder: Path, images: Path, source: Path) -> Scores:
    """Photographs are read as they came, and all share a camera, as they do in our database."""
    folder.mkdir()
    database = ["--database_path", str(folder / "database.db")]
    (folder / "list.txt").write_text("".join(f"{path.name}\n" for path in sorted(images.glob("*.jpg"))))
    usage = subprocess.run([COLMAP, "feature_extractor", "--help"], capture_output=True, text=True)
    prefix = "--Feature" if re.search("FeatureExtraction.use_gpu", usage.stdout + usage.stderr) else "--Sift"
    seconds = run(COLMAP, "feature_extractor", *database, "--image_path", images, "--image_list_path", folder / "list.txt",
                  "--ImageReader.single_camera", "1", f"{prefix}Extraction.use_gpu", "0", f"{prefix}Extraction.num_threads", "1")
    seconds += run(COLMAP, "sequential_matcher", *database, f"{prefix}Matching.use_gpu", "0", f"{prefix}Matching.num_threads", "1")
    return reconstruct(folder, images, source) | {"CPU s": seconds}


def compare(program: str, cache: Path, name: str) -> list[Figure]:
    source, cached = DATA / SCENES[name], cache / f"{name}.json"
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        seconds = run(program, "match", source, "--colmap", folder, "--quiet", *os.environ.get("OPTIONS", "").split())
        ours = reconstruct(folder, folder / "images", source) | {"CPU s": seconds}
        if not cached.exists() or json.loads(cached.read_text()).keys() != ours.keys():
            cache.mkdir(parents=True, exist_ok=True)
            cached.write_text(json.dumps(with_sift(folder / "sift", source if source.is_dir() else folder / "images", source)))
    theirs: Scores = json.loads(cached.read_text())
    for who, scores in ("patchstream", ours), ("COLMAP's SIFT", theirs):
        print(f"{name}, {who}:", "; ".join(f"{key} {value:.5g}" for key, value in scores.items()))
    return [(f"{name}: views registered", ours["registered"], ">=", ours["views"]),
            *((f"{name}: {key}", ours[key], "<=", theirs[key]) for key in ours if "error" in key),
            (f"{name}: CPU s", ours["CPU s"], "<=", theirs["CPU s"] / 20)]


def main(program: str, cache: str, *names: str) -> int:
    failed = False
    for name in names or SCENES:
        if (DATA / SCENES[name]).exists():
            failed |= report(compare(program, Path(cache), name))
        else:
            print(f"SKIPPED: {name}, since there is no {DATA / SCENES[name]}")
    return failed


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) >= 3 and set(sys.argv[3:]) <= set(SCENES) else __doc__)
