#!/usr/bin/python3
"""Who can subscribe to --publish on loopback."""
import os
import socket
import subprocess
import sys

from support import QUICK, Skip, main, patchstream, until

SUBSCRIBER = """
import os, sys, zmq
os.setuid(int(sys.argv[2]))
socket = zmq.Context().socket(zmq.SUB)
socket.setsockopt(zmq.IPV6, int(sys.argv[3]))
socket.connect(sys.argv[1])
socket.subscribe("")
print("ready", flush=True)
print(socket.recv_json()["type"])
"""
NOBODY = 65534


def who_hears(users):
    """Publishes until this user's subscribers have heard. Each user has one over IPv4, and one over IPv6 where there is that."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"tcp://127.0.0.1:{free.getsockname()[1]}"
    subscribers = [(user, subprocess.Popen([sys.executable, "-c", SUBSCRIBER, address, str(user), ipv6], stdout=subprocess.PIPE))
                   for user in users for ipv6 in "01"]
    try:
        assert all(subscriber.stdout.readline() for _, subscriber in subscribers)
        until(lambda: patchstream("match", "lavfi:testsrc=s=96x64", "--frames", 5, "--publish", address, *QUICK)
              or None not in [subscriber.poll() for user, subscriber in subscribers if user == os.geteuid()])
    finally:
        for _, subscriber in subscribers:
            subscriber.kill()
    return [user for user, subscriber in subscribers if subscriber.stdout.read()]


def this_users_programs_need_no_keys():
    assert who_hears([os.geteuid()]) == [os.geteuid()] * 2


def another_users_programs_hear_nothing():
    if os.geteuid():
        raise Skip("only root can be another user too")
    assert who_hears([NOBODY, 0]) == [0, 0]


main(this_users_programs_need_no_keys, another_users_programs_hear_nothing)
