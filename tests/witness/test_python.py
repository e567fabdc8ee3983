#!/usr/bin/python3
"""The Python package, with the command, OpenCV and h5py as witnesses."""
import json
import os
import pickle
import shutil
import struct
import sys
import threading
import time
from pathlib import Path

import cv2
import h5py
import numpy as np

import scenes
from support import PROGRAM, ROOT, example, main, package, run

ps = package()
from patchstream import hloc  # noqa: E402

COLOUR = list(scenes.views(np.linspace(0, 0.13, 14)))
GREY = [cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY) for picture in COLOUR]
FEW = {"keypoints": 200}


def refused(kind, words, function, *arguments, **options):
    try:
        function(*arguments, **options)
    except kind as error:
        assert words in str(error), error
    else:
        assert False, f"nothing about '{words}'"


def frames_from_the_command(*arguments):
    return [record for record in ps.run(*arguments, "--keypoints", 200, program=PROGRAM) if record["type"] == "frame"]


def save_raw(pictures):
    Path("clip.y4m").write_bytes(f"YUV4MPEG2 W{scenes.WIDTH} H{scenes.HEIGHT} F25:1 Ip Cmono XCOLORRANGE=FULL\n".encode() +
                                 b"".join(b"FRAME\n" + picture.tobytes() for picture in pictures))


def agree(frame, record):
    assert frame.reference == record["reference"] and np.array_equal(frame.ids, record["tracks"])
    assert np.allclose(frame.features.keypoints, record["keypoints"], rtol=0, atol=1e-3)
    assert np.array_equal(frame.matches.indices, record["matches"])
    assert np.allclose(frame.matches.distances, record["distances"], atol=1e-4)
    assert np.array_equal(frame.moving, record.get("moving", []))
    geometry = frame.matches.geometry
    assert (geometry and geometry.kind) == (record["geometry"] and record["geometry"]["kind"])
    for key in {"matrix", "rotation"} & set(record["geometry"] or ()):
        assert np.allclose(getattr(geometry, key), record["geometry"][key])


def the_tracker_gives_the_commands_tracks():
    pictures = [picture.copy() for picture in GREY]
    for picture in pictures[4:7]:
        picture[:, 200:330] = 0  # so that points are lost, and found again
    save_raw(pictures)
    mask = np.ones((scenes.HEIGHT, scenes.WIDTH), bool)
    mask[:90] = False
    cv2.imwrite("mask.png", 255 * mask.astype(np.uint8))
    cv2.imwrite("image.png", GREY[-1])
    for flags, options in [([], {}), (["--config", "redetect"], {"settings": {"preset": "redetect"}}),
                           (["--reference", "first", "--mask", "mask.png"], {"reference": "first", "mask": mask, "descriptors": True}),
                           (["--reference", "image.png", "--mask", "mask.png"], {"reference": "image", "mask": mask}),
                           (["--geometry", "essential", "--camera", "450,450,239.5,179.5"],
                            {"geometry": "essential", "camera": scenes.INTRINSICS})]:
        records = frames_from_the_command("clip.y4m", *flags)
        given = [GREY[-1]] * ("image.png" in flags) + pictures
        assert len(records) == len(given) and len(records[-1]["matches"]) > 50
        with ps.Tracker(**FEW, **options) as tracker:
            for picture, record in zip(given, records):
                agree(tracker.step(picture), record)


def track_gives_the_commands_paths():
    pictures = [COLOUR[0][100 + k:228 + k, 100 + 2 * k:292 + 2 * k] for k in range(10)]
    os.mkdir("stills")
    for number, picture in enumerate(pictures):
        cv2.imwrite(f"stills/{number}.png", picture)
    run(PROGRAM, "track", "stills", "--follow", "a=100,70@6", "--follow", "60,40,50,40@2", "--follow", "a=111,74@1", "--npz", "t.npz")
    paths = ps.track(pictures, [(6, 100, 70), (2, 60, 40, 50, 40), (1, 111, 74)], names=["a", "", "a"])
    tracks, visible = paths
    arrays = np.load("t.npz")
    assert all(np.array_equal(ours, arrays[key]) for ours, key in
               [(tracks, "tracks"), (visible, "visible"), (paths.confidence, "confidence"), (paths.corners, "corners")])
    assert tracks[6, 0].tolist() == [100, 70] and tracks[1, 0].tolist() == [111, 74]
    # In clean pictures alignment gives every position, whatever the dense net has learned.
    noisy = np.clip(pictures + np.random.default_rng(1).normal(0, 50, np.shape(pictures)), 0, 255).astype(np.uint8)
    for number, picture in enumerate(noisy):
        cv2.imwrite(f"stills/{number}.png", picture)
    run(PROGRAM, "track", "stills", "--follow", "a=100,70@6", "--follow", "a=110,75@1", "--npz", "t.npz",
        "--adapt", "--set", "adapt.updates=3")
    adapted, plain = (ps.track(noisy, [(6, 100, 70), (1, 110, 75)], names=["a", "a"], adapt=adapt,
                               settings={"adapt.updates": 3, "cpu.threads": 1})
                      for adapt in (True, False))
    assert np.array_equal(adapted[0], np.load("t.npz")["tracks"]) and 0 < np.abs(adapted[0] - plain[0]).max() < 0.5
    grey = ps.track((picture[:, :, 1] for picture in pictures), np.array([[9, 100, 70]]))
    assert np.abs(grey[0][0, 0] - (118, 79)).max() < 0.3 and grey[1].all() and grey.corners is None
    for queries, words in [([(10, 5, 5)], "query 0"), ([(0, 5)], "query 0"), ([(3, 500, 5)], "outside frame 3")]:
        refused((ValueError, ps.Error), words, ps.track, pictures, queries)
    names = {"patchstream": ps, "frames": COLOUR[:3]}
    exec(example("guide/python.md", "python", "patchstream.track("), names)
    assert names["visible"].all()


def the_tracker_gives_the_commands_targets_and_loops():
    elsewhere = scenes.views(np.linspace(0, 0.1, 12), [scenes.texture(seed) for seed in range(3, 6)])
    pictures = GREY + [cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY) for picture in elsewhere] + GREY[3:]
    save_raw(pictures)
    records = frames_from_the_command("clip.y4m", "--follow", "120,150", "--follow", "340,150,60,40@3", "--loops", "--set", "loops.gap=8")
    assert len(records) == len(pictures) and any(record["loop"] for record in records)
    tracker, plain = (ps.Tracker(**FEW, loops=True, settings={"loops.gap": 8}) for _ in range(2))
    for picture, record in zip(pictures, records):
        if record["frame"] in (0, 3):
            tracker.follow(*((340, 150, 60, 40) if record["frame"] else (120, 150)))
        frame = tracker.step(picture)
        agree(frame, record)
        ids, points = plain.track(picture)
        assert np.array_equal(ids, frame.ids) and np.array_equal(points, frame.features.points)
        for target, entry in zip(frame.targets, record["followed"]):
            assert abs(target.confidence - entry["confidence"]) < 1e-6
            assert target.visible == entry["visible"] and np.allclose([target.x, target.y], [entry["x"], entry["y"]], rtol=0, atol=1e-3)
            assert np.allclose([] if target.corners is None else target.corners.ravel(), entry.get("corners", []), rtol=0, atol=1e-3)
        assert (frame.loop is None) == (record["loop"] is None)
        if frame.loop:
            ours, theirs = frame.loop, record["loop"]
            assert ours["frame"] == theirs["frame"] and np.allclose(ours["matches"], theirs["matches"], rtol=0, atol=1e-4)
            assert ours["geometry"]["kind"] == theirs["geometry"]["kind"]
            assert np.allclose(ours["geometry"]["matrix"], theirs["geometry"]["matrix"])
    assert [target.visible for target in frame.targets] == [True, True]


def two_pictures_match_as_in_the_command_whatever_their_layout():
    cv2.imwrite("a.png", GREY[0])
    cv2.imwrite("b.png", GREY[-1])
    a, b = frames_from_the_command("a.png", "b.png")
    first, second = ps.match(GREY[0], GREY[-1], **FEW)
    assert len(first) > 100 and first.flags.c_contiguous
    assert np.allclose(first, a["keypoints"][b["matches"][:, 0], :2], atol=1e-3)
    assert np.allclose(second, b["keypoints"][b["matches"][:, 1], :2], atol=1e-3)
    engine, grey, colour = ps.Engine("fast", **FEW), GREY[0], COLOUR[0]
    wanted = engine.extract(grey).descriptors
    for picture in [colour, np.asfortranarray(colour), cv2.cvtColor(colour, cv2.COLOR_BGR2BGRA), colour[::-1, ::-1].copy()[::-1, ::-1],
                    grey[:, :, None], np.asfortranarray(grey), grey[::-1].copy()[::-1], np.pad(grey, 3)[3:-3, 3:-3],
                    np.repeat(grey, 2, 1)[:, ::2], np.broadcast_to(grey[:, :, None], colour.shape)]:
        assert np.array_equal(engine.extract(picture).descriptors, wanted)
    assert np.array_equal(ps.Engine("fast", channels="rgb", **FEW).extract(colour[:, :, ::-1]).descriptors, wanted)
    assert [points.shape for points in ps.match(grey, np.broadcast_to(np.uint8(9), (40, 50)), **FEW)] == [(0, 2), (0, 2)]


def features_match_again_after_saving():
    for settings in [{}, {"matcher.rbm_veto": True, "matcher.rbm_score": True}]:
        engine = ps.Engine("fast", settings=settings, **FEW)
        a, b = engine.extract(GREY[0]), engine.extract(GREY[5])
        a.save("a.features")
        matches = engine.match(ps.Features.load("a.features"), pickle.loads(pickle.dumps(b)))
        assert len(matches) > 80 and np.array_equal(matches.indices, engine.match(a, b).indices)
        assert np.array_equal(matches.second, b.points[matches.indices[:, 1]]) and (matches.scores is None) == (not settings)
    assert np.array_equal(engine.describe_patches(a.patches), a.descriptors)
    refused(ps.Error, "other weights", ps.Engine("raw").match, a, b)
    old = ps.Features.load(ROOT / "tests/data/features-1.npz")
    assert old.points.tolist() == [[1, 2], [3, 4]] and old.descriptors.shape == (2, 3) and old.size == (8, 6) and old.weights == 7
    np.savez("other.npz", version=2)
    refused(ps.Error, "not a file of features", ps.Features.load, "other.npz")


def opencvs_features_come_in_and_go_out():
    engine = ps.Engine("fast", **FEW)
    turned = np.rot90(GREY[0])

    def correct(matches):
        assert len(matches) > 60
        return np.mean(np.linalg.norm(matches.first[:, ::-1] * [1, -1] + [0, scenes.WIDTH - 1] - matches.second, axis=1) < 3)

    for detector in [cv2.SIFT_create(200), cv2.ORB_create(200), cv2.AKAZE_create()]:
        assert correct(engine.match(*(ps.Features(*detector.detectAndCompute(picture, None)) for picture in (GREY[0], turned)))) > 0.9
    for detect in [cv2.SIFT_create(200).detect, lambda picture: cv2.goodFeaturesToTrack(picture, 200, 0.01, 5)]:
        assert correct(engine.match(*(engine.describe(picture, detect(picture)) for picture in (GREY[0], turned)))) > 0.9
    # OpenCV's descriptor survives the turn only if it understands our sizes and angles.
    a, b = engine.extract(GREY[0]), engine.extract(turned)
    assert correct(engine.match(*(ps.Features(*cv2.SIFT_create().compute(picture, features.to_cv()))
                                  for picture, features in [(GREY[0], a), (turned, b)]))) > 0.9
    matches = engine.match(a, b)
    assert [a.to_cv()[m.queryIdx].pt for m in matches.to_cv()[:5]] == list(map(tuple, matches.first[:5].tolist()))
    matches = engine.match_images(GREY[0], turned)
    first, second = matches.ends_to_cv()
    assert cv2.drawMatches(GREY[0], first, turned, second, matches.to_cv(), None).shape == (480, 840, 3)


def mistakes_raise():
    engine = ps.Engine("fast", **FEW)
    refused(ps.Error, "surf", ps.Engine, "surf")
    refused(ps.Error, "source.mask", ps.Tracker, settings={"source.mask": "m.png"})
    refused(ps.Error, "nearest is 'matcher.ratio'", ps.Engine, settings="[matcher]\nration = 0.5")
    assert len(ps.Engine(settings="[detector]\nkeypoints = 50", keypoints=20).extract(GREY[0])) == 20
    refused(ValueError, "line break", ps.Engine, geometry="none\ncpu.isa = c")
    refused(ValueError, "null byte", ps.Engine, "fast\0er")
    refused(ValueError, "previous, first, image", ps.Tracker, reference="last")
    refused(TypeError, "imread", engine.extract, None)
    refused(TypeError, "float64", engine.extract, GREY[0] / 255)
    refused(ValueError, "(3, 360, 480)", engine.extract, COLOUR[0].transpose(2, 0, 1))
    refused(ValueError, "pixels", engine.extract, np.broadcast_to(np.uint8(0), (1, 1 << 32)))
    refused(ps.Error, "dark all over", engine.extract, GREY[0], np.ones((9, 9), np.uint8))
    refused(ValueError, "patches must be", engine.describe_patches, np.zeros((2, 5, 5), np.uint8))
    refused(ValueError, "as many rows", engine.match, *[ps.Features(np.zeros((3, 2)), np.zeros((2, 8)))] * 2)
    refused(ps.Error, "cannot be matched", engine.match, *(ps.Features(np.zeros((2, 2)), np.zeros((2, n))) for n in (8, 9)))
    refused(TypeError, "match_images", engine.match, GREY[0], GREY[1])
    engine.close()
    engine.close()
    refused(ValueError, "closed", engine.extract, GREY[0])


def other_threads_run_during_work():
    engine, large, ticks, done = ps.Engine(keypoints=3000), np.tile(GREY[0], (3, 3)), [], []
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # so the worker loses the lock only by giving it up
    try:
        worker = threading.Thread(target=lambda: done.append(engine.extract(large)))
        worker.start()
        while not done and worker.is_alive():
            ticks.append(time.sleep(0.001))
        worker.join()
    finally:
        sys.setswitchinterval(interval)
    assert ticks and len(done[0]) == 3000


def a_learner_changes_the_weights():
    settings = {"train.batch": 16, "mining.max_gap": 4, "mining.min_change": 0, "learn.held_out": 32, "learn.gate": False,
                "learn.replay": 500, "rbm_training.share": 0}
    engine = ps.Engine("fast", **FEW)
    before = engine.extract(GREY[0])
    with ps.Learner("run", "fast", settings=settings, **FEW) as learner:
        refused(ps.Error, "no pairs", learner.train, 1)
        for picture in COLOUR:
            learner.feed(picture)
        learner.end_video()
        assert learner.pairs >= 16
        learner.train(3)
        learner.save()
        engine.adopt(learner)
    refused(ValueError, "closed", engine.adopt, learner)
    after = engine.extract(GREY[0])
    assert after.weights != before.weights and ps.Engine(Path("run/convnet.safetensors"), **FEW).extract(GREY[0]).weights == after.weights


def the_index_shares_its_file_with_the_command():
    elsewhere = scenes.texture(10)
    cv2.imwrite("query.png", GREY[9])
    cv2.imwrite("elsewhere.png", elsewhere)
    refused(ps.Error, "places.db", ps.Index, "places.db")
    with ps.Index("places.db", "fast", add=True, **FEW) as index:
        index.add(COLOUR[0], "walk é.mp4", 1 << 40)
    run(PROGRAM, "index", "elsewhere.png", "--out", "places.db", "--keypoints", 200)
    said = json.loads(run(PROGRAM, "locate", "query.png", "--index", "places.db", "--keypoints", 200, "--top", 2, "--json"))
    with ps.Index("places.db", **FEW) as index:
        places = index.locate(GREY[9], top=2)
        assert list(map(vars, places)) == said["results"][0]["places"] and index.locate(elsewhere)[0].source == "elsewhere.png"
        refused(ps.Error, "not opened for adding", index.add, GREY[1], "b")
        refused(OverflowError, "top", index.locate, GREY[1], (1 << 32) + 1)
    assert (places[0].source, places[0].source_frame, places[0].verified) == ("walk é.mp4", 1 << 40, True)
    refused(ps.Error, "other weights", ps.Index, "places.db", "default")


def records_are_read_as_they_are_written():
    save_raw(GREY[:3])
    lines = run(PROGRAM, "match", "clip.y4m", "--keypoints", "50", "--jsonl", "-").splitlines(keepends=True)
    records = ps.read_records("growing.jsonl", wait=100)
    with open("growing.jsonl", "w") as file:
        print(lines[0] + lines[1][:40], end="", file=file, flush=True)
        assert next(records)["type"] == "header"
        writer = threading.Timer(0.2, lambda: print(lines[1][40:] + "".join(lines[2:]), end="", file=file, flush=True))
        writer.start()
        *frames, end = records
        writer.join()
    assert [frame["matches"].shape for frame in frames] == [(len(json.loads(line)["matches"]), 2) for line in lines[1:4]]
    Path("saved.jsonl").write_text("\ufeff" + "\r\n\r\n".join(line.strip() for line in lines))
    assert list(ps.read_records("saved.jsonl"))[-1] == end
    refused(ps.Error, "no end record", list, ps.read_records(lines[:-1]))
    refused(ps.Error, ":2 is not a whole record", list, ps.read_records([lines[0], lines[1][:40]]))
    refused(ps.Error, "missing.mp4", list, ps.run("missing.mp4", program=PROGRAM))
    refused(ps.Error, "The wheel has only the library", list, ps.run("clip.y4m", program="not-installed"))
    running = ps.run(*["clip.y4m"] * 500, "--jsonl", "-", program=PROGRAM)
    next(running)
    running.close()
    assert not Path(f"/proc/self/task/{threading.get_native_id()}/children").read_text()


def hloc_files_have_what_its_readers_take():
    engine = ps.Engine("fast", **FEW)
    a, b = engine.extract(GREY[0]), engine.extract(GREY[5])
    matches = engine.match(a, b)
    for name, features in [("db/a.png", b), ("db/a.png", a), ("b.png", b)]:
        Path(name).parent.mkdir(exist_ok=True)
        cv2.imwrite(name, GREY[0])
        hloc.write_features("features.h5", name, features)
    hloc.write_matches("matches.h5", "db/a.png", "b.png", a, matches)
    with h5py.File("features.h5") as file:
        group = file["db/a.png"]
        assert np.array_equal(group["keypoints"], a.points) and np.array_equal(group["scales"], a.keypoints[:, 2])
        assert np.allclose(group["descriptors"], a.descriptors.T / np.linalg.norm(a.descriptors, axis=1))
        assert list(group["image_size"]) == [480, 360] and group["scores"].shape == (200,) and group["keypoints"].attrs["uncertainty"] == 1
    with h5py.File("matches.h5") as file:
        partners, scores = (file["db-a.png/b.png"][key][()] for key in ("matches0", "matching_scores0"))
    assert {(i, j) for i, j in enumerate(partners) if j != -1} == set(map(tuple, matches.indices))
    assert partners.shape == (200,) and np.array_equal(scores > 0, partners >= 0)
    refused(ValueError, "white space", hloc.write_features, "features.h5", "my picture.png", a)
    refused(ValueError, "Engine.match", hloc.write_matches, "matches.h5", "a", "b", a, engine.match_images(GREY[0], GREY[5]))


def hloc_gets_the_keypoints_of_the_pixels_as_they_are_stored():
    engine, jpeg = ps.Engine("fast", **FEW), cv2.imencode(".jpg", GREY[0])[1].tobytes()
    os.mkdir("pictures")
    for orientation in range(1, 9):
        exif = b"Exif\0\0II*\0" + struct.pack("<IHHHIII", 8, 1, 0x112, 3, 1, orientation, 0)
        Path("pictures/a.jpg").write_bytes(jpeg[:2] + b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif + jpeg[2:])
        stored = engine.extract(cv2.imread("pictures/a.jpg", cv2.IMREAD_IGNORE_ORIENTATION))
        for features, upright in [(engine.extract(cv2.imread("pictures/a.jpg", 0)), True), (stored, orientation > 4)]:
            hloc.write_features("features.h5", "a.jpg", features, images="pictures", upright=upright)
            with h5py.File("features.h5") as file:
                group = {key: value[()] for key, value in file["a.jpg"].items()}
            apart = np.linalg.norm(group["keypoints"][:, None] - stored.points, axis=2)
            assert list(group["image_size"]) == [480, 360] and np.median(apart.min(1)) < 0.1, orientation
            assert np.median(np.cos(np.radians(group["oris"]) - stored.keypoints[apart.argmin(1), 3])) > 0.99, orientation
    refused(ValueError, "480x360 pixels", hloc.write_features, "features.h5", "pictures/a.jpg", engine.extract(GREY[0][:200]))


def the_manuals_code_runs():
    cv2.imwrite("a.jpg", COLOUR[0])
    cv2.imwrite("b.jpg", COLOUR[5])
    scenes.save_video("clip.avi", [0, 0.01, 0.02])
    shutil.copy("clip.avi", "clip.mp4")
    names = {"print": lambda *values: None}
    for words in ["match_images", "follow(", "Index(", "hloc."]:
        exec(example("guide/python.md", "python", words), names)
    assert len(names["matches"]) > 200 and names["frame"].targets[0].visible and names["places"] and Path("matches.h5").exists()


main(track_gives_the_commands_paths, the_tracker_gives_the_commands_tracks, the_tracker_gives_the_commands_targets_and_loops,
     two_pictures_match_as_in_the_command_whatever_their_layout, features_match_again_after_saving,
     opencvs_features_come_in_and_go_out, mistakes_raise, other_threads_run_during_work, a_learner_changes_the_weights,
     the_index_shares_its_file_with_the_command, records_are_read_as_they_are_written, hloc_files_have_what_its_readers_take,
     hloc_gets_the_keypoints_of_the_pixels_as_they_are_stored, the_manuals_code_runs)
