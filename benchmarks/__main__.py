"""Run the benchmarks and print Markdown tables. The exit code is 1 if two systems disagree on a result."""

import argparse
import inspect
import sys
import time

from benchmarks import inputs, tables
from benchmarks.suites import SUITES


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)}; default: all")
    parser.add_argument("--repeats", type=int, help="rounds after the warm-up; default: each suite's own")
    parser.add_argument("--simulated", action="store_true", help="use the simulator even if real runs are at hand")
    args = parser.parse_args()
    if unknown := set(args.suites) - set(SUITES):
        parser.error(f"no suite named {', '.join(sorted(unknown))}; choose from {', '.join(SUITES)}")
    if args.repeats is not None and args.repeats < 1:
        parser.error("--repeats must be at least 1")

    runs = inputs.headline_runs(simulated=args.simulated)
    print(tables.machine(), flush=True)
    all_agree = True
    for name in args.suites or SUITES:
        suite, default_repeats = SUITES[name]
        repeats = args.repeats or default_repeats
        start = time.perf_counter()
        rows = list(suite(runs, repeats))
        print(f"\n## {name}\n\n{inspect.getdoc(suite)}\nInterleaved rounds: {repeats}; medians shown.")
        print(f"\n{tables.markdown(rows)}", flush=True)
        print(f"{name} took {time.perf_counter() - start:.0f} s", file=sys.stderr)
        all_agree &= all(row.agreement.holds for row in rows)
    return 0 if all_agree else 1


if __name__ == "__main__":
    sys.exit(main())
