#!/usr/bin/env python3
"""Holds `callgrove forecast` against what random mutants of a crate really select.

Usage: benches/forecast.py FOLDER [COUNT [SEED]], where FOLDER is a scratch copy of a crate.
Needs cargo-mutants and patch, and callgrove on PATH or in $CALLGROVE.
"""

import json
import os
import random
import subprocess
import sys
from pathlib import Path
from statistics import mean, stdev
from typing import Any

folder = Path(sys.argv[1])
count = int(sys.argv[2]) if len(sys.argv) > 2 else 60
seed = int(sys.argv[3]) if len(sys.argv) > 3 else 1
callgrove = os.environ.get("CALLGROVE", "callgrove")


def ask(*command: str) -> Any:
    """The command's JSON, or None if the crate did not build."""
    done = subprocess.run([*command, "--json"], cwd=folder, capture_output=True, text=True)
    if done.returncode not in (0, 3):
        sys.exit(done.stderr)
    return json.loads(done.stdout) if done.returncode == 0 else None


ask(callgrove, "record", "--tests")
forecast = ask(callgrove, "forecast")
mutants = [mutant for mutant in ask("cargo", "mutants", "--list") if mutant["file"].startswith("src/")]
random.Random(seed).shuffle(mutants)
rows: list[dict[str, float]] = []
for mutant in mutants:
    if len(rows) == count:
        break
    path = folder / mutant["file"]
    original = path.read_bytes()
    try:
        subprocess.run(["patch", "-s", mutant["file"]], cwd=folder, input=mutant["diff"], text=True, check=True)
        if comparison := ask(callgrove, "select", "--tests", "--compare"):
            counts = {technique["name"]: len(technique["tests"]) for technique in comparison["techniques"]}
            counts["--diff"] = len(ask(callgrove, "select", "--diff")["selected"])
            rows.append({name: tests / comparison["total"] for name, tests in counts.items()})
    finally:
        path.write_bytes(original)

covered = [row for row in rows if row["TestTube"] > 0]
print(f"{forecast['total']} tests; {len(rows)} mutants, {len(covered)} in covered functions")
print(f"forecast: {forecast['plain']['tests']:.1%} by function, {forecast['by_line']['tests']:.1%} by line")
for name in rows[0]:
    shares = [row[name] for row in covered]
    error = stdev(shares) / len(shares) ** 0.5
    print(f"{name:10} {mean(shares):.1%} ± {error:.1%} in covered functions, {mean(row[name] for row in rows):.1%} in all")
