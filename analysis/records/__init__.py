"""The stored format of a study. Accuracies are fractions here, and percent in tables.

Every later release must open what this one writes: add only optional fields, or raise `FORMAT`
and bring the older shape up to date in `migration.py`.
"""

from analysis.records.manifest import (
    ROUND,
    Card,
    Cell,
    Comparison,
    Encoding,
    ExampleClass,
    LeftOut,
    Manifest,
    MethodInfo,
    Question,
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
    Logged,
    Point,
    Summary,
    Trial,
    TrialData,
    Value,
)

__all__ = [
    "FORMAT",
    "ROUND",
    "Card",
    "Cell",
    "Comparison",
    "Decoded",
    "EncoderRecord",
    "Encoding",
    "EpisodeScores",
    "ExampleClass",
    "ImagePredictions",
    "LeftOut",
    "Logged",
    "Manifest",
    "MethodInfo",
    "Point",
    "Question",
    "Search",
    "SplitCard",
    "Summary",
    "TextSample",
    "Trial",
    "TrialData",
    "Value",
]
