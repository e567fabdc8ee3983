#!/usr/bin/python3
"""Servers on loopback, which note each request: none may reach one that is unchecked or in the clear."""
import contextlib
import http.server
import os
import ssl
import threading
from pathlib import Path

from support import QUICK, frames_of, main, patchstream, run

FRAMES = 12
UNCHECKED = ["--set", "source.verify=no"]
os.environ.pop("http_proxy", None)


class Handler(http.server.SimpleHTTPRequestHandler):
    """Serves the working folder, and sends /to/ADDRESS on to that address."""
    protocol_version = "HTTP/1.1"

    def parse_request(self):
        self.server.heard.append(self.raw_requestline)
        return super().parse_request()

    def do_GET(self):
        if not self.path.startswith("/to/"):
            return super().do_GET()
        self.send_response(302)
        self.send_header("Location", self.path[4:].replace("~", "://", 1))
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def server(certificate=None):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as it:
        if certificate:
            run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=localhost",
                "-keyout", "key.pem", "-out", certificate)
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, "key.pem")
            it.socket = context.wrap_socket(it.socket, server_side=True)
        it.heard, it.handle_error = [], lambda *_: None
        it.url = f"http{'s' * bool(certificate)}://localhost:{it.server_port}/"
        threading.Thread(target=it.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield it
        finally:
            it.shutdown()


def encode(*arguments):
    run("ffmpeg", "-v", "error", "-f", "lavfi", "-i", "testsrc2=s=96x64:r=1", "-frames", FRAMES, "-g", 1, *arguments)


def match(url, *more, status=0):
    said = patchstream("match", url, *QUICK, "--set", "source.certificate=ours.pem", "--jsonl", "m.jsonl", *more, status=status)
    return said if status else len(frames_of("m.jsonl"))


def by_way_of(first, second):
    return f"{first.url}to/{second.url.replace('://', '~')}"


def a_redirect_is_followed_only_to_a_checked_server():
    encode("clip.ts")
    with server("ours.pem") as ours, server("theirs.pem") as theirs, server() as plain:
        assert match(by_way_of(ours, ours) + "clip.ts") == match(by_way_of(plain, ours) + "clip.ts") == FRAMES
        plain.heard.clear()
        assert "not https" in match(by_way_of(ours, plain) + "clip.ts", status=1)
        assert "not trusted" in match(by_way_of(ours, theirs) + "clip.ts", status=1)
        assert not plain.heard and not theirs.heard
        assert match(by_way_of(ours, plain) + "clip.ts", *UNCHECKED) == FRAMES and plain.heard


def every_part_of_hls_is_checked():
    Path("k.key").write_bytes(bytes(range(16)))
    Path("key.txt").write_text("k.key\nk.key\n")
    encode("-hls_time", 1, "-hls_list_size", 0, "-master_pl_name", "top.m3u8", "-b:v", "99k", "open.m3u8")
    encode("-hls_time", 1, "-hls_list_size", 0, "-hls_key_info_file", "key.txt", "shut.m3u8")
    with server("ours.pem") as ours, server("theirs.pem") as theirs, server() as plain:
        assert match(ours.url + "top.m3u8") == match(ours.url + "shut.m3u8") == FRAMES
        for playlist, part in [("top", "open.m3u8"), ("open", "open0.ts"), ("open", "open11.ts"), ("shut", "k.key"), ("shut", "shut9.ts")]:
            for place, words in [(theirs.url, "not trusted"), (plain.url, "not https"), (by_way_of(ours, plain), "not https")]:
                Path("bad.m3u8").write_text(Path(playlist + ".m3u8").read_text().replace(part, place + part))
                assert words in match(ours.url + "bad.m3u8", status=1), (part, place)
                assert not plain.heard and not theirs.heard, (part, place)
        assert match(ours.url + "bad.m3u8", *UNCHECKED) == FRAMES
        Path("bad.m3u8").write_text(Path("open.m3u8").read_text().replace("open", theirs.url + "open"))
        assert "not trusted" in match(plain.url + "bad.m3u8", status=1) and not theirs.heard


def what_ffmpeg_cannot_check_is_refused():
    encode("-c:v", "libx264", "list.mpd")
    with server("ours.pem") as ours, server("theirs.pem") as theirs, server() as plain:
        assert match(plain.url + "list.mpd") == FRAMES
        Path("list.mpd").write_text(Path("list.mpd").read_text().replace("<Period", f"<BaseURL>{theirs.url}</BaseURL><Period"))
        for first in (ours, plain):
            assert "source.verify=no" in match(first.url + "list.mpd", status=1)
        camera = f"rtsps://me:secret@localhost:{theirs.server_port}/"
        said = match(camera, status=1)
        assert "certificate" in said and "secret" not in said and not theirs.heard
        match(camera, *UNCHECKED, "--set", "source.timeout=1", status=1)
        assert theirs.heard[0].startswith(b"OPTIONS")
        assert match(ours.url + "list.mpd", *UNCHECKED) == FRAMES


main(a_redirect_is_followed_only_to_a_checked_server, every_part_of_hls_is_checked, what_ffmpeg_cannot_check_is_refused)
