"""What the three analysis commands share: their folders and their exit codes."""

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from analysis.stats.results import Study, UsageError
from analysis.store import StoreError


def parser(name: str, description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=f"python -m analysis.{name}",
        description=description,
        epilog="Exit codes: 0 complete, 1 some cell has no full result, 2 bad input, "
        "130 interrupted.",
    )
    parser.add_argument(
        "folders",
        nargs="*",
        type=Path,
        metavar="STUDY_DIR",
        help="a study's folder (default: every study under runs/)",
    )
    return parser


def run(work: Callable[[], Sequence[Study]]) -> int:
    """Do `work`, which returns the studies that it read, and give the exit code."""
    try:
        studies = work()
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (UsageError, StoreError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    for study in studies:
        if lacking := sum(not result.complete for result in study.results):
            print(
                f"{study.store.folder}: no full result in {lacking} of {len(study.results)} cells.",
                file=sys.stderr,
            )
    return 0 if all(study.complete for study in studies) else 1
