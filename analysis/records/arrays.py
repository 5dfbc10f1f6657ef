"""`episodes.json` read straight into arrays. As lists, a million episodes take gigabytes."""

import json
import re
from dataclasses import dataclass

import numpy as np

_LIST = re.compile(rb'\[[^"{}]*\]')


@dataclass(frozen=True)
class EpisodeArrays:
    """One test split's `EpisodeScores`. A field is parsed each time that it is asked for."""

    content: bytes
    spans: dict[str, list[int]]
    """Where in `content` each field's list is."""

    def accuracy(self) -> np.ndarray:
        return self._numbers("accuracy")

    def class_accuracy(self) -> tuple[np.ndarray, np.ndarray]:
        """Each class of each episode in turn, and the accuracy on its queries."""
        return self._numbers("classes", np.int64), self._numbers("class_accuracy")

    def confusions(self) -> np.ndarray:
        return self._numbers("confusions", np.int64).reshape(-1, 3)

    def calibration(self) -> np.ndarray:
        return self._numbers("calibration").reshape(-1, 3)

    def _numbers(self, field: str, dtype: type = np.float64) -> np.ndarray:
        start, end = self.spans.get(field, (0, 0))
        text = self.content[start:end].translate(None, b"[] \r\n")
        return np.fromstring(text.replace(b"null", b"nan"), dtype, sep=",")


def episode_arrays(content: bytes) -> dict[str, EpisodeArrays]:
    """By test split."""
    outline = _LIST.sub(lambda found: b"[%d, %d]" % found.span(), content)
    return {split: EpisodeArrays(content, spans) for split, spans in json.loads(outline).items()}
