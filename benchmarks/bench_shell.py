"""What following a shell script of 200 commands costs, with the analysis at its end."""

import os
import resource
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from contrail.capture import process

ROUNDS = 11
ROWS = (1_000, 10_000)
STEPS = [
    """awk -F, '$3 > 10 {print $1 "," $2}' orders.csv > "$OUT/large_N.csv\"""",
    'sort -t, -k2 -o "$OUT/sorted_N.csv" "$OUT/large_N.csv"',
    'cut -d, -f2 "$OUT/sorted_N.csv" | uniq -c > "$OUT/counts_N.txt"',
    "sed 's/example/test/' orders.csv > masked_N.csv",
    "grep -v none masked_N.csv > kept_N.csv",
    "gzip -f kept_N.csv",
    'cp kept_N.csv.gz "$OUT"',
    "wc -l masked_N.csv",
    "rm masked_N.csv",
]
"""Ten commands."""
SCRIPT = "set -eu; OUT=out\n" + "\n".join(
    step.replace("_N", f"_{name}") for name in "abcdefghijklmnopqrst" for step in STEPS
)


def cpu_seconds():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def timed(shell, folder, watched):
    """The CPU time and the time on the clock."""
    start = cpu_seconds(), time.perf_counter()
    if watched:
        process.start()
    subprocess.run([shell, "-c", SCRIPT], cwd=folder, stdout=subprocess.DEVNULL, check=True)
    seen = process.stop() if watched else None
    end = cpu_seconds(), time.perf_counter()
    assert not seen or (not seen.gaps and len(seen.outputs) == 100)
    return end[0] - start[0], end[1] - start[1]


def print_rows(shell, rows):
    times = {False: [], True: []}
    with tempfile.TemporaryDirectory() as folder:
        os.mkdir(f"{folder}/out")
        Path(folder, "orders.csv").write_text("".join(f"{n},user{n % 97}@example.com,{n % 50}\n" for n in range(rows)))
        for turn in range(ROUNDS):
            for watched in (turn % 2 == 0, turn % 2 == 1):
                times[watched].append(timed(shell, folder, watched))
    for position, measure in enumerate(("CPU time", "Clock")):
        alone, watched = (1000 * statistics.median(each[position] for each in side) for side in times.values())
        print(f"| {shell} | {rows:,} | {measure} | {alone:.0f} | {watched:.0f} | {watched / alone:.2f} |")


def main():
    print("| Shell | Rows in the file | Measure | Unwatched, ms | Watched, ms | Ratio |\n|---|---|---|---|---|---|")
    for shell in ("bash", "dash"):
        for rows in ROWS:
            print_rows(shell, rows)
