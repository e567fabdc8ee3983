"""Tracks from patchstream. Run this in Blender's text editor, or with `blender --python FILE`.

It opens the clip, and gives it a track for each target. A plane also gets a track at each corner, and a plane track.
"""
from typing import Any

import bpy

Point = tuple[float, float]


def make_plane_track(clip: Any, corners: list[Any]) -> Any:
    """Only an operator of the clip editor can make one, from the selected tracks."""
    for track in clip.tracking.tracks:
        track.select = track in corners
    window = bpy.context.window_manager.windows[0]
    area = window.screen.areas[0]
    kind, area.type = area.type, "CLIP_EDITOR"
    area.spaces.active.clip = clip
    area.spaces.active.clip_user.frame_current = corners[0].markers[0].frame
    with bpy.context.temp_override(window=window, area=area):
        bpy.ops.clip.create_plane_track()
    area.type = kind
    return clip.tracking.plane_tracks.active


def add_track(clip: Any, name: str, path: list[tuple[int, bool, Point]]) -> Any:
    track = clip.tracking.tracks.new(name=name, frame=path[0][0])
    for frame, visible, point in path:
        track.markers.insert_frame(frame, co=point).mute = not visible
    return track


def load(file: str, turns: int, targets: list[tuple[str, str]], table: str) -> None:
    """Each line of the table has a frame of the clip, its width and height, and for each target: visible, x, y and any corners."""
    clip = bpy.data.movieclips.load(file)
    rows = [[float(word) for word in line.split()] for line in table.strip().splitlines()]
    if not rows:
        return
    # Blender shows the pictures as they are stored, but from version 4.4 it turns a video upright.
    is_upright = clip.source == "MOVIE" and bpy.app.version >= (4, 4)

    def place(row: list[float], column: int) -> Point:
        x, y = (row[column] + 0.5) / row[1], (row[column + 1] + 0.5) / row[2]
        for _ in range(0 if is_upright else turns):
            x, y = y, 1 - x
        return x, 1 - y

    def path(start: int, point: int) -> list[tuple[int, bool, Point]]:
        return [(int(row[0]), row[start] > 0, place(row, start + 1 + 2 * point)) for row in rows]

    start = 3
    for name, kind in targets:
        track = add_track(clip, name, path(start, 0))
        for row in rows if kind != "point" else ():
            marker = track.markers.find_frame(int(row[0]))
            outline = [place(row, start + 1 + 2 * k) for k in (4, 3, 2, 1)]  # Blender's go up from the bottom left
            marker.pattern_corners = [(x - marker.co[0], y - marker.co[1]) for x, y in outline]
        if kind == "plane":
            plane = make_plane_track(clip, [add_track(clip, f"{name} {k}", path(start, k)) for k in range(1, 5)])
            plane.name = name
            for row in rows:
                marker = plane.markers.find_frame(int(row[0])) or plane.markers.insert_frame(int(row[0]))
                marker.corners = [place(row, start + 1 + 2 * k) for k in (4, 3, 2, 1)]
                marker.mute = not row[start]
        start += 3 if kind == "point" else 11
