#!/usr/bin/python3
"""That an Index and a Learner lose nothing at a close, an exit or a fork, and that answers name files that open."""
import contextlib
import json
import multiprocessing
import os
import resource
import shutil
import signal
import sqlite3
import sys
import threading
from pathlib import Path

import cv2
import numpy as np

import scenes
from support import PATIENCE, PROGRAM, main, package, run

ps = package()

PICTURE = scenes.texture(1)[:200, :300, 1]
LEARNING = {"train.batch": 16, "mining.max_gap": 4, "mining.min_change": 0, "learn.held_out": 32, "learn.gate": False,
            "learn.replay": 500, "rbm_training.share": 0, "detector.keypoints": 150, "detector.double_below": 0, "cpu.threads": 2}
FORKS = multiprocessing.get_context("fork")


@contextlib.contextmanager
def raising(words, kind=ps.Error):
    try:
        yield
    except kind as error:
        assert words in str(error), error
    else:
        assert False, f"nothing about '{words}'"


def index_with(*names):
    index = ps.Index("i.db", "fast", add=True, keypoints=50)
    for name in names:
        index.add(PICTURE, name)
    return index


def names():
    with contextlib.closing(sqlite3.connect("i.db")) as database:
        return sorted(name for name, in database.execute("SELECT name FROM frames JOIN sources ON sources.id = source"))


def trained(folder="run"):
    learner = ps.Learner(folder, "fast", settings=LEARNING)
    for x in range(0, 36, 3):
        learner.feed(PICTURE[:, x:x + 240])
    learner.end_video()
    learner.train(2)
    return learner


def has_learned(folder="run"):
    return ps.Engine(f"{folder}/convnet.safetensors").extract(PICTURE).weights != ps.Engine("fast").extract(PICTURE).weights


@contextlib.contextmanager
def child(work):
    process = FORKS.Process(target=work, daemon=True)
    process.start()
    yield
    process.join(PATIENCE)
    assert process.exitcode == 0


def opening_an_index_again_keeps_the_writers_lock():
    with index_with("a"):
        ps.Index("i.db").close()
        assert "locked" in run(sys.executable, "-c", "import sqlite3; sqlite3.connect('i.db', 0).execute('BEGIN IMMEDIATE')", status=1)


def a_picture_replaces_only_its_namesake():
    with index_with() as index:
        for number, picture in [(0, PICTURE), (1, PICTURE), (0, PICTURE[::-1])]:
            index.add(picture, "clip", number)
    assert names() == ["clip", "clip"]


def closing_saves_where_it_was_opened_and_so_does_the_end_of_a_program():
    os.mkdir("elsewhere")
    with trained():
        os.chdir("elsewhere")
    os.chdir("..")
    assert has_learned()
    with raising("has learned from fast"):
        ps.Learner("run", "default")
    with ps.Learner("fed", "fast", settings=LEARNING) as learner:
        for x in range(0, 24, 3):
            learner.feed(PICTURE[:, x:x + 240])
    assert ps.Learner("fed", settings=LEARNING).pairs > 0
    run(sys.executable, __file__, "leave-open")
    assert names() == ["at exit"] and has_learned("left")
    kept = []
    with child(lambda: kept.append(index_with("in a worker"))):
        pass
    assert names() == ["at exit", "in a worker"]


def a_failure_to_save_reaches_the_caller():
    def close_on_a_full_disk():
        index, learner = index_with("a", "b"), trained()
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
        with raising("i.db"), index:
            pass
        with raising("state.safetensors"), learner:
            pass
        index.close()

    with child(close_on_a_full_disk):
        pass


def after_a_fork_each_object_works_or_raises_and_the_parents_are_unharmed():
    index, learner, engine, tracker, busy = index_with("before"), trained(), ps.Engine("fast"), ps.Tracker("fast"), ps.Engine("fast")
    ids = tracker.track(PICTURE)[0]
    held, committed, reopened = threading.Event(), FORKS.Event(), FORKS.Event()

    class Slow:
        def __array__(self, *arguments, **options):
            held.set()
            committed.wait(PATIENCE)
            return PICTURE

    def use_them():
        assert len(engine.extract(PICTURE)) > 100 and np.isin(ids, tracker.track(PICTURE)[0]).mean() > 0.9
        for call in [lambda: index.add(PICTURE, "lost"), lambda: index.locate(PICTURE), index.commit, lambda: learner.feed(PICTURE),
                     lambda: learner.train(1), learner.save]:
            with raising("before a fork"):
                call()
        with raising("another thread", ValueError):
            busy.extract(PICTURE)
        for handle in index, learner, engine, tracker, busy:
            handle.close()
        assert os.path.exists("i.db-journal") and not os.path.exists("run/state.safetensors")
        committed.set()
        index_with("the child's own").close()
        assert reopened.wait(PATIENCE)

    thread = threading.Thread(target=busy.extract, args=[Slow()])
    thread.start()
    assert held.wait(PATIENCE)
    with child(use_them):
        thread.join()
        index.close()
        learner.train(1)
        learner.close()
        ps.Learner("run", settings=LEARNING).close()  # the child has not kept the folder's lock
        reopened.set()
    assert names() == ["before", "the child's own"] and has_learned()


def answers_are_paths_that_open():
    files = [b"one/a.png", b"two/a.png", b"two/caf\xe9 \xc3\xa9\n\"'.png"]
    for file in files:
        Path(os.fsdecode(file)).parent.mkdir(exist_ok=True)
        Path(os.fsdecode(file)).write_bytes(cv2.imencode(".png", PICTURE)[1].tobytes())
    for folder in "one", "two":
        run(PROGRAM, "index", "*.png", "--out", "../i.db", "--model", "fast", "--keypoints", 50, cwd=folder)
    os.chdir("one")
    cv2.imwrite("q.png", PICTURE)

    def answers():
        places = json.loads(run(PROGRAM, "locate", "q.png", "--index", "../i.db", "--json"))["results"][0]["places"]
        assert places == list(map(vars, ps.Index("../i.db").locate(PICTURE)))
        return {os.fsencode(place["source"]): place["missing"] for place in places}

    elsewhere = [os.path.realpath(b"../" + file) for file in files[1:]]
    assert answers() == dict.fromkeys([b"a.png", *elsewhere], False)
    shutil.rmtree("../two")
    assert answers() == {b"a.png": False, **dict.fromkeys(elsewhere, True)}
    table = run(PROGRAM, "locate", "q.png", "--index", "../i.db", errors="replace")
    assert table.count("  (missing)\n") == 2 and "\\x0a\"\\x27.png'" in table


if sys.argv[1:] == ["leave-open"]:
    left = index_with("at exit"), trained("left")
else:
    main(opening_an_index_again_keeps_the_writers_lock, a_picture_replaces_only_its_namesake,
         closing_saves_where_it_was_opened_and_so_does_the_end_of_a_program, a_failure_to_save_reaches_the_caller,
         after_a_fork_each_object_works_or_raises_and_the_parents_are_unharmed, answers_are_paths_that_open)
