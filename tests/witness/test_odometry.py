#!/usr/bin/python3
"""The command with two cameras, on generated footage whose cameras are known; and GStreamer's pipe into it."""
import os
import socket
import threading
import time
from pathlib import Path

import cv2
import numpy as np

import scenes
from rig import BASELINE, CALIBRATED, CAMERA, FEW, LEFT, MATRIX, POSES, RIGHT, SIZE, film, match, on_walls, project, save, turn
from support import PROGRAM, example, frames_of, main, patchstream, run


def check_motions(frames, poses=POSES):
    assert frames[0]["motion"] is None
    for frame, (rotation, centre) in zip(frames[1:], poses[1:]):
        before, origin = poses[frame["reference"]]
        assert np.allclose(np.reshape(frame["motion"]["rotation"], (3, 3)), rotation @ before.T, atol=0.002)
        assert np.allclose(frame["motion"]["translation"], rotation @ (origin - centre), atol=0.002)


def check_points(frames, missing=()):
    for number, (frame, pose) in enumerate(zip(frames, POSES)):
        rows = np.array(frame["stereo"])
        assert not len(rows) if number in missing else len(rows) > 200
        if len(rows):
            truth = on_walls(pose, np.array(frame["keypoints"])[rows[:, 0].astype(int), :2])
            assert np.mean(np.linalg.norm(rows[:, 1:3] - project(pose, truth, BASELINE), axis=1) < 0.5) > 0.97
            assert rows.shape[1] == 3 or np.median(np.linalg.norm(rows[:, 3:] - (truth - pose[1]) @ pose[0].T, axis=1)) < 0.006


def a_rectified_pair_gives_points_and_motions_in_metres_however_it_comes():
    frames = match(save("l.mkv", LEFT), "--stereo", save("r.mkv", RIGHT), *CALIBRATED)
    check_points(frames)
    check_motions(frames)
    packed = match(save("both.mkv", np.concatenate([LEFT, RIGHT], 2)), "--stereo", "beside", *CALIBRATED, "--video", "v.mp4")
    assert [(f["width"], f["stereo"], f["motion"]) for f in packed] == [(f["width"], f["stereo"], f["motion"]) for f in frames]
    check_motions(match("l.mkv", "--stereo", "r.mkv", *CALIBRATED, "--reference", "first"))
    plain = match("l.mkv", "--stereo", "r.mkv", "--config", "redetect")
    check_points(plain)
    assert "motion" not in plain[1] and len(plain[1]["stereo"][0]) == 3


def a_dropped_frame_shifts_no_other():
    save("r.mkv", RIGHT, "-vf", "select=not(eq(n\\,0)+eq(n\\,4))", "-fps_mode", "passthrough")
    frames = match(save("l.mkv", LEFT), "--stereo", "r.mkv", *CALIBRATED)
    check_points(frames, missing=(0, 4))
    check_motions(frames)
    for side, pictures, dropped in ("left", LEFT, 7), ("right", RIGHT, 2):
        os.mkdir(side)
        for number in set(range(8)) - {dropped}:
            cv2.imwrite(f"{side}/{side}_{1403636579963555584 + 50000000 * number + 999 * dropped}.png", pictures[number])
    check_points(match("left", "--stereo", "right"), missing=(2,))


def two_streams_are_paired_by_when_their_frames_come():
    """The right camera is joined three frames late. Each picture is one frame on from the last, so a wrong partner shows."""
    wall, stopped, start = scenes.texture(1)[:120, :, 1], threading.Event(), time.monotonic()

    def serve(listener, shift, delay):
        with listener, listener.accept()[0] as client:
            client.recv(4096)
            time.sleep(delay)
            client.sendall(b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace;boundary=x\r\n\r\n")
            while not stopped.is_set():
                number = int(4 * (time.monotonic() - start)) + 1
                jpeg = cv2.imencode(".jpg", np.roll(wall, -3 * number - shift, 1)[:, :160])[1].tobytes()
                time.sleep(max(start + number / 4 - time.monotonic(), 0))
                try:
                    client.sendall(b"--x\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(jpeg), jpeg))
                except OSError:
                    return

    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
    left, right = (f"http://127.0.0.1:{listener.getsockname()[1]}/" for listener in listeners)
    for arguments in (listeners[0], 0, 0), (listeners[1], 8, 0.75):
        threading.Thread(target=serve, args=arguments, daemon=True).start()
    frames = match(left, "--stereo", right, "--frames", 10)
    stopped.set()
    shifts = [np.median([f["keypoints"][i][0] - x for i, x, _ in f["stereo"]]) for f in frames if f["stereo"]]
    assert len(shifts) >= 3 and np.allclose(shifts, 8, atol=0.2)
    assert "refused" in patchstream("match", save("l.mkv", LEFT), "--stereo", right, status=1)


def camchain(lens, numbers, between):
    camera = f"  camera_model: pinhole\n  intrinsics: {CAMERA}\n  distortion_model: {lens}\n  distortion_coeffs: {numbers}\n" \
             f"  resolution: {list(SIZE)}\n  rostopic: /camera\n"
    return f"cam0:\n{camera}cam1:\n{camera}  T_cn_cnm1:\n" + "".join(f"  - {row}\n" for row in between.tolist())


def a_camchain_file_describes_turned_cameras_with_lenses():
    rotation = turn(2, -3, 2)
    between = np.r_[np.c_[rotation, rotation @ [-BASELINE, 0, 0]], [[0, 0, 0, 1]]]
    pixels = np.mgrid[:SIZE[1], :SIZE[0]][::-1].transpose(1, 2, 0).astype(np.float32).reshape(-1, 1, 2)
    for lens, numbers, undistort in ("radtan", [-0.15, 0.03, 0.002, -0.001], cv2.undistortPoints), \
                                    ("equidistant", [0.1, -0.02, 0.0, 0.0], cv2.fisheye.undistortPoints):
        sources = undistort(pixels, MATRIX, np.array(numbers), P=MATRIX).reshape(*SIZE[::-1], 2)
        for name, pictures in ("l.mkv", LEFT[:4]), ("r.mkv", film(POSES[:4], BASELINE, rotation)):
            save(name, [cv2.remap(picture, sources, None, cv2.INTER_CUBIC) for picture in pictures])
        text = camchain(lens, numbers, between)
        Path("rig.yaml").write_text(text if lens == "radtan" else "\ufeff%YAML:1.0\n" + text, newline="\r\n")
        frames = match("l.mkv", "--stereo", "r.mkv", "--rig", "rig.yaml")
        assert len(frames[0]["stereo"]) > 180
        check_motions(frames)
    for old, new, words in [("pinhole", "omni", "cam0: camera_model must be pinhole"), ("equidistant", "fov", "not 'fov'"),
                            ("cam1", "cam2", "cam1: it is missing"), ("[0.1,", "[x,", "distortion_coeffs"), ("300.0,", "-3,", "range"),
                            ("0.0, 1.0]", "1.0, 1.0]", "not a rotation"), ("[320,", "[640,", "is for 640x240"), ("cam1:", "]", "line 8")]:
        Path("rig.yaml").write_text(text.replace(old, new))
        assert words in patchstream("match", "l.mkv", "--stereo", "r.mkv", "--rig", "rig.yaml", status=1), words


def what_cannot_be_paired_is_refused():
    save("l.mkv", LEFT[:3])
    for name, pictures in ("a", LEFT[:2]), ("b", RIGHT[:3]):
        os.mkdir(name)
        for letter, picture in zip("xyz", pictures):
            cv2.imwrite(f"{name}/{letter}.png", picture)
    for status, words, *arguments in [
            (1, "still images cannot be paired with a video", "l.mkv", "--stereo", "b"),
            (1, "2 left images with 3 right ones", "a", "--stereo", "b"),
            (1, "must have one video", "l.mkv", "l.mkv", "--stereo", "l.mkv"),
            (1, "10 frames a second and the right one 25", "l.mkv", "--stereo", save("fast.mkv", RIGHT, rate=25)),
            (1, "no picture at the time of any", "l.mkv", "--stereo", save("late.mkv", RIGHT, "-output_ts_offset", "0.8")),
            (1, "the right one 319x240", "l.mkv", "--stereo", save("odd.mkv", [picture[:, 1:] for picture in RIGHT])),
            (1, "319 pixels wide", "odd.mkv", "--stereo", "beside"),
            (1, "cannot read none.mkv", "l.mkv", "--stereo", "none.mkv"),
            (2, "need a second camera", "l.mkv", *CALIBRATED),
            (2, "a baseline needs", "l.mkv", "--stereo", "l.mkv", "--baseline", 1)]:
        assert words in patchstream("match", *FEW, *arguments, status=status), words


def gstreamer_pipes_into_the_command():
    line = example("guide/odometry.md", "sh", "gst-launch-1.0").replace("v4l2src", "videotestsrc pattern=smpte num-buffers=5")
    run("bash", "-o", "pipefail", "-c", line.replace("patchstream", PROGRAM))
    frames = frames_of("tracks.jsonl")
    assert len(frames) == 5 and len(frames[-1]["matches"]) > 15 and abs(frames[-1]["time"] - 4 / 30) < 1e-3


main(a_rectified_pair_gives_points_and_motions_in_metres_however_it_comes, a_dropped_frame_shifts_no_other,
     two_streams_are_paired_by_when_their_frames_come, a_camchain_file_describes_turned_cameras_with_lenses,
     what_cannot_be_paired_is_refused, gstreamer_pipes_into_the_command)
