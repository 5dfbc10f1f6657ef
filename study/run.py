"""`python -m study.run`: run a study, or whatever of it is still missing."""

import argparse
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from study.command import exit_code


def parse_arguments(argv: Sequence[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m study.run",
        description="Run a study. The same command resumes or extends it.",
        epilog="Exit codes: 0 complete, 1 some cell has no full result, 2 bad input, 130 stopped.",
    )
    add = parser.add_argument
    add("--space", required=True, metavar="FILE|NAME", help="a study file, or a shipped one's name")
    add(
        "--data",
        action="append",
        default=[],
        metavar="[NAME=]PATH",
        help="the data set, in place of data.path; or, as often as needed, one of `datasets`",
    )
    add("--out", type=Path, metavar="DIR", help="the study's folder (default: runs/<name>)")
    add(
        "--set",
        action="extend",
        nargs="+",
        default=[],
        metavar="KEY=VALUE",
        help="override a key of the file, as in train.steps=200",
    )
    add("--dry-run", action="store_true", help="check the file and the data, and print the plan")
    add("--max-concurrent", type=int, metavar="N", help="run at most N trials at once")
    add("--address", metavar="RAY_ADDRESS", help="a Ray cluster to join: HOST:PORT or auto")
    add("--tracking-uri", metavar="URI", help="where MLflow writes (default: ./mlflow.db)")
    arguments = parser.parse_args(argv)
    if arguments.max_concurrent is not None and arguments.max_concurrent < 1:
        parser.error("--max-concurrent must be 1 or more")
    return arguments


def main() -> int:
    arguments = parse_arguments()

    def body() -> int:
        from study.lifecycle import (
            run_study,  # After the signal handlers: torch takes seconds.
        )

        return run_study(arguments)

    again = shlex.join(["python", "-m", "study.run", *sys.argv[1:]])
    return exit_code(body, f"Stopped. Finished trials are kept. To resume, run again:\n  {again}")


if __name__ == "__main__":
    sys.exit(main())
