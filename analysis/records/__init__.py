"""The stored format of a study. Accuracies are fractions here, and percent in tables.

Every later release must open what this one writes: add only optional fields, or raise `FORMAT`
and bring the older shape up to date in `migration.py`.
"""

from analysis.records.manifest import (
    Card,
    Cell,
    Encoding,
    ExampleClass,
    LeftOut,
    Manifest,
    MethodInfo,
    Search,
    SplitCard,
    TextSample,
)
from analysis.records.trial import (
    FORMAT,
    Decoded,
    EncoderRecord,
    EpisodeScores,
    ImagePredictions,
    Point,
    Summary,
    Trial,
    TrialData,
    Value,
)

__all__ = [
    "FORMAT",
    "Card",
    "Cell",
    "Decoded",
    "EncoderRecord",
    "Encoding",
    "EpisodeScores",
    "ExampleClass",
    "ImagePredictions",
    "LeftOut",
    "Manifest",
    "MethodInfo",
    "Point",
    "Search",
    "SplitCard",
    "Summary",
    "TextSample",
    "Trial",
    "TrialData",
    "Value",
]
