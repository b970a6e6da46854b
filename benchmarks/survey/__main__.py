"""qtt's defaults on many kinds of problem, beside simple peers: python -m benchmarks.survey."""

import argparse
import ast
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.survey import cache, records, source


def _keyword(text: str) -> tuple[str, Any]:
    name, value = text.split("=", 1)
    try:
        return name, ast.literal_eval(value)
    except (ValueError, SyntaxError):
        return name, value


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.survey", description=__doc__)
    add = parser.add_argument
    words = {"nargs": "+", "default": [], "metavar": "WORD"}
    file, folder = {"type": Path, "metavar": "FILE"}, {"type": Path, "metavar": "FOLDER"}
    add("--half", choices=["tuning", "confirmation", "both"], default="tuning")
    add("--only", **words, help="problems that match every word; a,b matches either")
    add("--skip", **words, help="leave out problems that match any word")
    add("--list", action="store_true", help="print the problems' names, and stop")
    add("--rows", type=int, metavar="N", help="worst rows to print: 20 when tuning, and else 0")
    add("--save", **file, help="store this run as CSV")
    add("--show", **file, help="print a stored run, and fit nothing")
    add("--against", **file, help="a stored run to compare with; by default the baseline")
    add("--source", **folder, help="the checkout whose qtt is measured")
    add("--set", **words, type=_keyword, help="keywords of the fits, such as levels=3")
    add("--jobs", type=int, default=1, metavar="N", help="processes, each on one thread")
    add("--cache", **folder, default=cache.default_folder(), help="where peers' errors are kept")
    peers = parser.add_mutually_exclusive_group().add_argument
    peers("--no-peers", action="store_true", help="run no peer, even where its figure is missing")
    peers("--peers-only", action="store_true", help="fill the cache, and stop")
    return parser


def main(arguments: Sequence[str] | None = None) -> None:
    parser = _parser()
    options = parser.parse_args(arguments)
    for path in filter(None, [options.show, options.against, options.save and options.save.parent]):
        if not path.exists():
            parser.error(f"{path} does not exist")
    package = source.use(options.source)
    # These import qtt, so they wait until it is chosen.
    from benchmarks.survey import measure, problems, run, summary

    halves = problems.HALVES if options.half == "both" else [options.half]
    chosen = [p for half in halves for p in problems.chosen(half, options.only, options.skip)]
    shown = records.load(options.show) if options.show else None
    chosen = [problem for problem in chosen if shown is None or problem.name in shown]
    if not chosen:
        parser.error("no problem matches; --list prints the names")
    if options.list:
        print(*(problem.name for problem in chosen), sep="\n")
        return
    if options.peers_only:
        run.cache_peers(chosen, options.cache, options.jobs)
        return

    recorded = records.load(records.BASELINE) if records.BASELINE.exists() else {}
    stored = records.load(options.against) if options.against else recorded
    if shown is None:
        print(f"{len(chosen)} problems, with {package}", flush=True)
        unknown = [p for p in chosen if p.name not in recorded or not recorded[p.name].peer]
        if unknown and not options.no_peers:
            run.cache_peers(unknown, options.cache, options.jobs)
        job = partial(measure.measure, options=dict(options.set))
        rows = list(run.each(job, chosen, options.jobs, options.source))
    else:
        rows = [shown[problem.name] for problem in chosen]
    cached = cache.read(options.cache)
    rows = [run.with_peer(row, cached, recorded) for row in rows]
    if options.save:
        records.save(options.save, rows)
    usual = 20 if options.half == "tuning" else 0
    summary.print_rows(rows, stored, usual if options.rows is None else options.rows)
    summary.print_kinds(chosen, rows, stored)


if __name__ == "__main__":
    # Libraries read these when they load, and idle threads would count as processor time.
    for library in ("OMP", "OPENBLAS", "MKL", "RAYON"):
        os.environ[f"{library}_NUM_THREADS"] = "1"
    main()
