"""Run the named comparisons, or all of them. Each `bench_NAME.py` has a `main()` that prints a Markdown table."""

import importlib
import sys
from pathlib import Path

for name in sys.argv[1:] or sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*")):
    print(f"\n## {name}\n", flush=True)
    importlib.import_module(f"benchmarks.bench_{name}").main()
