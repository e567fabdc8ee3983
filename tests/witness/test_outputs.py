#!/usr/bin/python3
"""What other programs make of --npy, --publish and the ONNX export."""
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import zmq

import scenes
from support import PATIENCE, PROGRAM, QUICK, example, frames_of, main, patchstream, run, until, with_the_sink_killed


def numpy_opens_what_the_records_say():
    scenes.save_video("clip.avi", np.linspace(0, 0.2, 24))
    with_the_sink_killed("match", "clip.avi", "--reference", "first", "--keypoints", "100", "--npy", "out", *QUICK)
    arrays = {path.stem: np.load(path) for path in Path("out").iterdir()}
    records = frames_of("m.jsonl")
    assert arrays["descriptors"].shape == (sum(len(r["keypoints"]) for r in records), 96) and len(arrays["frames"]) == 24
    assert np.allclose(arrays["keypoints"], [key for r in records for key in r["keypoints"]], atol=1e-3)
    assert arrays["tracks"].tolist() == [track for r in records for track in r["tracks"]]
    first, second = arrays["matches"].T
    assert first.tolist() == [m[0] for r in records for m in r["matches"]] and len(first) > 500
    assert np.allclose(arrays["distances"], [m[2] for r in records for m in r["matches"]], atol=1e-4)
    # Each row describes its keypoint in its own frame: near its match's, and not a copy of that.
    apart = np.linalg.norm(arrays["descriptors"][first] - arrays["descriptors"][second], axis=1)
    assert 0 < np.percentile(apart, 5) and np.percentile(apart, 90) < 0.7
    assert arrays["frames"]["matches"].tolist() == [len(r["matches"]) for r in records]
    geometry = arrays["geometry"]
    assert geometry["kind"].tolist() == ["none"] + [r["geometry"]["kind"] for r in records[1:]]
    assert np.allclose(geometry["matrix"][1:].reshape(-1, 9), [r["geometry"]["matrix"] for r in records[1:]])
    assert np.isnan(geometry["matrix"][0]).all() and np.isnan(geometry["rotation"]).all()
    assert "motion" in run(sys.executable, "-c", example("reference/outputs.md", "python", "np.load").replace("arrays/", "out/"))


def without_alignment_distances_are_those_of_the_descriptors():
    scenes.save_video("clip.avi", np.linspace(0, 0.05, 4))
    patchstream("match", "clip.avi", "--config", "redetect", "--keypoints", "100", "--npy", "out", *QUICK)
    descriptors, (first, second) = np.load("out/descriptors.npy"), np.load("out/matches.npy").T
    assert descriptors.shape == (400, 96) and len(first) > 100
    assert np.allclose(np.linalg.norm(descriptors[first] - descriptors[second], axis=1), np.load("out/distances.npy"), atol=1e-5)


def the_picture_has_both_frames_and_marks_each_match():
    pictures = list(scenes.views([0, 0.05, 0.1]))
    pictures[2] = pictures[2][:301, :401]
    for number, picture in enumerate(pictures):
        cv2.imwrite(f"{number}.png", picture)
    command = ["match", "0.png", "1.png", "2.png", "--keypoints", "100", "--jsonl", "m.jsonl", *QUICK]
    for reference, name in [(1, "previous"), (0, "first")]:
        patchstream(*command, "--reference", name, "--picture", "out.PNG")
        plain = np.hstack([pictures[reference], np.pad(pictures[2], ((0, 59), (0, 0), (0, 0)))])
        changed, records = (cv2.imread("out.PNG") != plain).any(2), frames_of("m.jsonl")
        assert len(records[2]["matches"]) > 30 and changed.mean() < 0.25
        for i, j, _ in records[2]["matches"]:
            for x, y in [records[reference]["keypoints"][i][:2], np.add(records[2]["keypoints"][j][:2], [480, 0])]:
                assert changed[round(y), round(x) - 2] and changed[round(y) - 2, round(x)]
    patchstream(*command, "--picture", "out.jpg", "--npy", "out", "--geometry", "essential", "--camera", "450,450,239.5,179.5")
    assert cv2.imread("out.jpg").shape == plain.shape and Path("out.jpg").read_bytes()[:2] == b"\xff\xd8"
    row, geometry = np.load("out/geometry.npy")[1], frames_of("m.jsonl")[1]["geometry"]
    assert np.allclose(row["rotation"].ravel(), geometry["rotation"]) and np.allclose(row["translation"], geometry["translation"])
    assert ".png or a .jpg" in patchstream(*command, "--picture", "out.gif", status=2)
    assert "is an input" in patchstream(*command, "--picture", "2.png", status=2)
    alone = subprocess.run([PROGRAM, "match", "0.png", "--picture", "alone.png", *QUICK], capture_output=True, text=True, check=True)
    assert "no reference" in alone.stderr and not os.path.exists("alone.png")


def the_manuals_subscriber_gets_the_records():
    scenes.save_video("clip.avi", np.linspace(0, 0.1, 8))
    code = re.sub('tcp://[^"]*', "ipc://records", example("reference/outputs.md", "python", "zmq.SUB"))
    assert len(code.splitlines()) <= 10
    subscriber = subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True)
    try:
        # It may be slow to start, and then misses a run.
        until(lambda: patchstream("match", "clip.avi", "--publish", "ipc://records", "--jsonl", "m.jsonl", *QUICK)
              or subscriber.poll() is not None)
    finally:
        subscriber.kill()
    assert subscriber.stdout.read().splitlines()[-1] == f"7 {len(frames_of('m.jsonl')[7]['matches'])}"


def a_subscriber_that_is_far_behind_gets_the_end():
    Path("tiny.raw").write_bytes(bytes(16 * 16 * 1500))
    socket = zmq.Context().socket(zmq.SUB)
    socket.rcvhwm, socket.rcvbuf, socket.rcvtimeo = 1, 1024, 1000 * PATIENCE
    socket.connect("ipc://records")
    socket.subscribe("")
    # The long name is in every record, and fills the kernel's buffers.
    process = subprocess.Popen([PROGRAM, "match", "./" * 1500 + "tiny.raw", "--size", "16x16", "--publish", "ipc://records",
                                "--jsonl", "m.jsonl", "--quiet", *QUICK])
    socket.recv()
    until(lambda: os.path.exists("m.jsonl") and b'"end"' in Path("m.jsonl").read_bytes()[-2000:], 0.2)
    received = 0
    while socket.recv_json()["type"] != "end":
        received += 1
    socket.close()
    assert received < 1400 and process.wait(PATIENCE) == 0


def opencv_reads_every_frame_of_a_video_at_its_time():
    scenes.save_video("clip.avi", np.linspace(0, 0.1, 20))
    run("ffmpeg", "-i", "clip.avi", "-vf", "settb=1/1000,setpts=40*N+3*N*N", "-vsync", "vfr", "-enc_time_base", "1/1000", "uneven.mkv")
    for name in "v.mp4", "v.mkv":
        patchstream("match", "uneven.mkv", "--video", name, "--keypoints", "30", *QUICK)
        video, times = cv2.VideoCapture(name), []
        while video.read()[0]:
            times.append(video.get(cv2.CAP_PROP_POS_MSEC))
        assert len(times) == 20 and np.allclose(times[:15], [40 * n + 3 * n * n for n in range(15)], atol=2), times
    assert cv2.VideoCapture("v.mp4").get(cv2.CAP_PROP_FRAME_COUNT) == 20 and b"moof" not in Path("v.mp4").read_bytes()
    assert not list(Path().glob("*.partial"))
    cv2.imwrite("wide.pgm", np.zeros((16, 9000), np.uint8))
    assert "9000x16 is too large for its codec" in patchstream("match", "wide.pgm", "--video", "wide.avi", status=1)


def opencv_runs_the_onnx_export():
    strip = cv2.cvtColor(scenes.texture(1, 520), cv2.COLOR_BGR2GRAY)[:, :65].astype(int)
    strip[:65] = strip[:65] // 64 + 100  # faint, where the 0.01 beside the deviation counts
    os.makedirs("in/one")
    cv2.imwrite("in/one/ref.png", strip.astype(np.uint8))
    # As `eval --hpatches` brings 65 pixels to 32.
    weights = np.eye(64, 65) * np.arange(64, 0, -1)[:, None] + np.eye(64, 65, 1) * np.arange(1, 65)[:, None]
    patches = (weights @ strip.reshape(-1, 65, 65) @ weights.T + 65 * 65 // 2) // (65 * 65)
    patches = (patches.reshape(-1, 1, 32, 2, 32, 2).sum((3, 5)) + 2) // 4
    scenes.save_video("clip.avi", np.linspace(0, 0.3, 6))
    patchstream("learn", "clip.avi", "--from", "random", "--out", "odd", "--steps", "3", "--keypoints", "100",
                "--set", "train.batch=8", "--set", "rbm_training.share=0", "--set", "learn.held_out=32", "--set",
                "network.layers=conv 8 size=3 pad=1, abs, batchnorm affine, maxout 2, tanh, stochpool 2, unit, "
                "conv 6 size=3, maxpool 3 stride=2, sigmoid, dropout 0.2, avgpool 2, dense 10")
    for model in ["default", "fast", "odd/convnet.safetensors"]:
        patchstream("model", "export", model, "--onnx", "m.onnx")
        patchstream("eval", "in", "--hpatches", "csv", "--model", model, "--set", "describer.precision=float")
        net = cv2.dnn.readNetFromONNX("m.onnx")
        net.setInput(patches.astype("f4"))
        error = np.abs(net.forward() - np.loadtxt(next(Path("csv").rglob("ref.csv")), delimiter=",")).max()
        print(f"# {model}: {error:.1e}")
        assert error < 1e-4
        shutil.rmtree("csv")
    assert "no convnet" in patchstream("model", "export", "rbm", "--onnx", "m.onnx", status=2)


def opencv_matches_places_with_the_dense_export():
    patchstream("model", "export", "dense", "--onnx", "dense.onnx")
    picture = scenes.texture(1, 520)[:192, :64, ::-1].transpose(2, 0, 1).astype("f4")
    maps = []
    for view in picture[:, :160], picture[:, 24:184]:
        net = cv2.dnn.readNetFromONNX("dense.onnx")
        net.setInput(view[None].copy())
        maps.append(net.forward(["fine", "middle", "coarse"]))
    for stride, channels, (first,), (second,) in zip([2, 4, 8], [16, 32, 48], *maps):
        assert first.shape == (channels, 160 // stride, 64 // stride)
        assert np.allclose(np.linalg.norm(first, axis=0), 1, atol=1e-4)
        shift, width = 24 // stride, 64 // stride
        found = (first[:, shift:].reshape(channels, -1).T @ second.reshape(channels, -1)).argmax(1)
        assert np.mean(found[4 * width:] == np.arange(len(found))[4 * width:]) > 0.8


def gnu_parallel_runs_the_manuals_recipe():
    os.mkdir("footage")
    scenes.save_video("footage/a b.avi", [0, 0.02])
    shutil.copy("footage/a b.avi", "footage/c.avi")
    # ":" is parallel's name for this host, without ssh.
    Path("hosts.txt").write_text("2/:\n")
    recipe = example("guide/hosts.md", "sh", "parallel").replace(".mp4", ".avi")
    run("sh", "-c", recipe, env={**os.environ, "HOME": os.getcwd(), "PATH": f"{Path(PROGRAM).parent}:{os.environ['PATH']}"})
    for name in ["a b", "c"]:
        assert json.loads(open(f"footage/{name}.jsonl").readlines()[-1])["frames"] == 2


main(the_picture_has_both_frames_and_marks_each_match,
     numpy_opens_what_the_records_say, without_alignment_distances_are_those_of_the_descriptors,
     the_manuals_subscriber_gets_the_records, a_subscriber_that_is_far_behind_gets_the_end,
     opencv_reads_every_frame_of_a_video_at_its_time,
     opencv_runs_the_onnx_export, opencv_matches_places_with_the_dense_export, gnu_parallel_runs_the_manuals_recipe)
