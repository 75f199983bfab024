"""Solves a `rail` file with one peer, and prints its time and cost as JSON. `engine.rs` runs this.

For the exact solvers only solving is timed. For OR-Tools' heuristic, reading is timed too.
"""

import json
import sys
import time
from pathlib import Path

Answer = tuple[float, float]


def read(path: str) -> tuple[list[int], list[list[int]]]:
    """Each test's cost, and each requirement's tests."""
    header, *rows = (line.split() for line in Path(path).read_text().splitlines())
    coverers: list[list[int]] = [[] for _ in range(int(header[0]))]
    for test, row in enumerate(rows):
        for requirement in row[2:]:
            coverers[int(requirement) - 1].append(test)
    return [int(row[0]) for row in rows], coverers


def highs(path: str) -> Answer:
    import highspy

    costs, coverers = read(path)
    solver = highspy.Highs()
    solver.silent()
    solver.setOptionValue("mip_rel_gap", 0.0)
    for cost in costs:
        solver.addBinary(obj=cost)
    for tests in coverers:
        solver.addRow(1, highspy.kHighsInf, len(tests), tests, [1.0] * len(tests))
    start = time.perf_counter()
    solver.run()
    return time.perf_counter() - start, solver.getObjectiveValue()


def cpsat(path: str) -> Answer:
    from ortools.sat.python import cp_model

    costs, coverers = read(path)
    model = cp_model.CpModel()
    kept = [model.new_bool_var(str(test)) for test in range(len(costs))]
    for tests in coverers:
        model.add_bool_or(kept[test] for test in tests)
    model.minimize(cp_model.LinearExpr.weighted_sum(kept, costs))
    solver = cp_model.CpSolver()
    # Set cover needs the LP of every clause, which the default level leaves out.
    solver.parameters.linearization_level = 2
    solver.parameters.num_workers = 1
    solver.solve(model)
    return solver.wall_time, solver.objective_value


def set_cover(path: str) -> Answer:
    from ortools.set_cover.python import set_cover as ortools

    start = time.perf_counter()
    model = ortools.read_orlib_rail(path)
    cover = ortools.SetCoverInvariant(model)
    ortools.LazyElementDegreeSolutionGenerator(cover).next_solution()
    return time.perf_counter() - start, cover.cost()


if __name__ == "__main__":
    seconds, cost = {"highs": highs, "cpsat": cpsat, "set-cover": set_cover}[sys.argv[1]](sys.argv[2])
    print(json.dumps({"seconds": seconds, "cost": round(cost)}))
