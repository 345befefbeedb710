"""Finds the user's code that made a public call."""

import os
import sys
from types import FrameType

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


def users_frame() -> tuple[FrameType, int]:
    """The nearest frame outside this package, and its ``stacklevel`` for whoever asks."""
    frame, level = sys._getframe(1), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    return frame, level
