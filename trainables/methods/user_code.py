"""Telling the user's code from ours and from libraries, in a traceback."""

import os
import re
import sysconfig
from pathlib import Path

OUR_PACKAGES = ("analysis", "study", "trainables")
ROOT = Path(__file__).resolve().parents[2]
_NOT_USERS = (
    "<frozen ",
    sysconfig.get_path("stdlib") + os.sep,
    *(f"{ROOT / package}{os.sep}" for package in OUR_PACKAGES),
)
_FRAME = re.compile(r'^  File "(.+)", line (\d+).*\n(?:    .*\n)*', re.MULTILINE)


def is_users_file(file: str) -> bool:
    return not (file.startswith(_NOT_USERS) or re.search(r"(site|dist)-packages", file))


def users_frames(traceback: str) -> list[re.Match[str]]:
    """Outermost first. Each match is the frame's text, and its groups are the file and line."""
    return [frame for frame in _FRAME.finditer(traceback) if is_users_file(frame[1])]


def innermost_line(traceback: str, innermost: int = -1) -> str:
    """Such as " (mine.py, line 13)": the user's innermost frame, or else anyone's."""
    frames = users_frames(traceback) or list(_FRAME.finditer(traceback))
    if not frames:
        return ""
    file, line = frames[innermost].groups()
    return f" ({Path(file).name}, line {line})"
