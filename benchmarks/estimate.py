"""Sets the timing estimate beside timings that Huawei has published for the Ascend 950.

    python benchmarks/estimate.py [held-out | simulated | seen] [WORD ...]   # WORD: of a case's name

The published kernels are C++. Each is rewritten here from its description, with the same shapes, tiles, cores
and buffering. docs/timeline.md names the sources.
"""

import itertools
import statistics
import sys

import timings_held_out
import timings_seen

import jumar

SETS = {
    "held-out": (timings_held_out.CASES, timings_held_out.VARIANTS),
    "simulated": (timings_held_out.SIMULATED, timings_held_out.VARIANTS),
    "seen": (timings_seen.CASES, timings_seen.VARIANTS),
}
NOISE = 1.02  # two timings that are closer than this have no order
TIE = 1.002  # nor have two such estimates, which counts as a miss


def run_cases(cases, words):
    """Prints a row for each case, and gives its measured and estimated time by its name."""
    print("| Case | Measured (us) | Estimate (us) | Error |\n|---|--:|--:|--:|")
    times = {}
    for name, (launch, measured) in cases.items():
        if words and not any(word in name for word in words):
            continue
        with jumar.options(check="off"), jumar.capture_estimates() as estimates:
            scale = launch() or 1  # a case that runs a part of its job says how many such parts there are
        whole = scale * estimates[-1].microseconds
        shares = {"": 1.0} | {pipe: load for (_, pipe), load in estimates[-1].loads().items()}
        for pipe, time in measured.items():
            label, estimate = f"... its {pipe} pipe" if pipe else name, whole * shares[pipe]
            print(f"| {label} | {time:,.1f} | {estimate:,.1f} | {estimate / time - 1:+.0%} |", flush=True)
        times[name] = measured[""], whole
    return times


def report_errors(times):
    errors = [abs(estimate / measured - 1) for measured, estimate in times.values()]
    near = sum(round(error, 2) <= 0.15 for error in errors)
    print(f"\n{len(errors)} launches: median error {statistics.median(errors):.0%}, worst {max(errors):.0%}")
    print(f"{near} are within 15%")


def report_order(times, variants):
    pairs = []
    for starts in variants:
        names = sorted((name for name in times if name.startswith(starts)), key=times.get)
        pairs += [(a, b) for a, b in itertools.combinations(names, 2) if times[b][0] > NOISE * times[a][0]]
    misses = [(a, b) for a, b in pairs if times[b][1] <= TIE * times[a][1]]
    close = [(a, b) for a, b in pairs if times[b][0] < 2 * times[a][0]]
    for chosen, what in ((pairs, "pairs of variants"), (close, "pairs that are less than twice apart")):
        print(f"{len(set(chosen) - set(misses))} of {len(chosen)} {what} are ranked as published")
    for a, b in misses:
        print(f"  {'reversed' if times[a][1] > TIE * times[b][1] else 'tied'}: {a} | {b}")


def main(words):
    for title in [word for word in words if word in SETS] or SETS:
        print(f"\n## {title}\n")
        cases, variants = SETS[title]
        times = run_cases(cases, [word for word in words if word not in SETS])
        if times:
            report_errors(times)
            report_order(times, variants)


if __name__ == "__main__":
    main(sys.argv[1:])
