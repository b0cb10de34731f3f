"""What the benchmarks share."""

import statistics
import subprocess
import sys
import time
import tracemalloc


def timed(function, seconds=1.0, most=200):
    """The median time of as many calls as fit in `seconds`, and the last result."""
    times = []
    while not times or (sum(times) < seconds and len(times) < most):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return statistics.median(times), result


def peak_memory(function):
    """The most bytes that Python, NumPy and Numba held at once during a call."""
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def fresh_process(code, **options):
    """The wall time, peak resident bytes and output of a new interpreter that runs `code`."""
    peak = "print(next(x for x in open('/proc/self/status') if 'VmHWM' in x).split()[1])"
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", f"{code}\n{peak}"], capture_output=True, text=True, **options
    )
    elapsed = time.perf_counter() - start
    if done.returncode:
        raise RuntimeError(done.stderr)
    *lines, kibibytes = done.stdout.splitlines()
    return elapsed, 1024 * int(kibibytes), "\n".join(lines)


def duration(seconds):
    for unit, factor in (("s", 1), ("ms", 1e3), ("µs", 1e6)):
        if seconds * factor >= 1 or unit == "µs":
            return f"{float(f'{seconds * factor:.3g}'):g} {unit}"


def ratio(value):
    return f"{value:,.0f}×" if value >= 10 else f"{value:.1f}×"


def megabytes(count):
    return f"{count / 1e6:,.0f} MB"


def show(header, rows):
    """Print a Markdown table, a row at a time."""
    print(f"| {' | '.join(header)} |\n|:--|{'--:|' * (len(header) - 1)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()
