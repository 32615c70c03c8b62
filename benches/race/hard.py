#!/usr/bin/env python3
"""Problems that generate.py does not make: deep graphs, locks, equal jobs, a giant job, coarse billing, and scale.

usage: hard.py tight BINARY FOLDER [SEED]   tight deadlines on deep graphs with four capacities, against CP-SAT
       hard.py odd BINARY FOLDER [SEED]     the other shapes, and short runs' bounds against long runs' answers
       hard.py scale BINARY FOLDER [SEED]   thousands of jobs against 2,000 offers
"""

from __future__ import annotations

import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from check import check
from files import CAPACITIES, NotPlain
from generate import CUSTOM_VM, critical_path, duration, fleet_catalog, problem_text, random_jobs

HEAD = 'provider = "benchmark"\ncurrency = "USD"\n'
Jobs = list[dict[str, Any]]


def run(binary: str, problem: Path, *options: str) -> tuple[dict[str, Any], float, float]:
    """The output, the seconds that it took, and its peak memory in MB."""
    began = time.monotonic()
    command = [binary, "recommend", str(problem), "--format", "json", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        text = process.stdout.read() if process.stdout else b""
        usage = os.wait4(process.pid, 0)[2]
    seconds = time.monotonic() - began
    return json.loads(text), seconds, usage.ru_maxrss / 1024


def write(folder: Path, name: str, jobs: Jobs, deadline: int, catalog: str, more: str = "") -> Path:
    (folder / f"{name}.catalog.toml").write_text(catalog)
    head = f'deadline = {deadline}\ncatalogs = ["{name}.catalog.toml"]\ndemand = {{ runs = "1/day" }}\n{more}'
    (folder / f"{name}.toml").write_text(problem_text(head, jobs))
    return folder / f"{name}.toml"


def deep_project(rng: random.Random, count: int) -> tuple[Jobs, dict[str, int]]:
    """In the manner of PSPLIB: durations and needs from 1 to 10, about two links a job, and scarce capacities."""
    jobs: Jobs = []
    for index in range(count):
        job: dict[str, Any] = {"name": f"job-{index}", "setup": 0, "execution": rng.randint(1, 10), "teardown": 0}
        job |= {capacity: rng.randint(1, 10) if rng.random() < 0.75 else 0 for capacity in CAPACITIES}
        earlier = jobs[max(0, index - count // 3) :]
        if index >= 3:
            job["after"] = [other["name"] for other in rng.sample(earlier, min(len(earlier), rng.randint(1, 3)))]
        jobs.append(job)
    mean = {c: sum(job[c] * duration(job) for job in jobs) / critical_path(jobs) for c in CAPACITIES}
    return jobs, {capacity: max(10, round(mean[capacity] * rng.uniform(0.7, 1.3))) for capacity in CAPACITIES}


def peer_makespan(jobs: Jobs, room: dict[str, int], seconds: float) -> int:
    from ortools.sat.python import cp_model

    model, horizon = cp_model.CpModel(), sum(map(duration, jobs))
    start = {job["name"]: model.new_int_var(0, horizon, "") for job in jobs}
    end = {job["name"]: start[job["name"]] + duration(job) for job in jobs}
    spans = [model.new_fixed_size_interval_var(start[job["name"]], duration(job), "") for job in jobs]
    makespan = model.new_int_var(0, horizon, "")
    for job in jobs:
        model.add(makespan >= end[job["name"]])
        for earlier in job.get("after", ()):
            model.add(start[job["name"]] >= end[earlier])
    for capacity, held in room.items():
        model.add_cumulative(spans, [job[capacity] for job in jobs], held)
    model.minimize(makespan)
    solver = cp_model.CpSolver()
    solver.parameters.max_time_in_seconds = seconds
    solver.parameters.num_workers = 8
    solver.solve(model)
    return round(solver.objective_value)


def tight(binary: str, folder: Path, seed: int) -> bool:
    """Each deadline is the shortest that CP-SAT reached in ten times the product's time."""
    seconds, missed = 0.5, 0
    for count in (30, 60, 120):
        for number in range(6):
            jobs, room = deep_project(random.Random(f"{seed}-{count}-{number}"), count)
            kept = folder / f"tight-{seed}-{count}-{number}.peer"
            if not kept.exists():
                kept.write_text(str(peer_makespan(jobs, room, 10 * seconds)))
            sizes = "".join(f"{capacity} = {held}\n" for capacity, held in room.items())
            billing = '[[offers.billing]]\nname = "owned"\nterm = "1y"\nprice = { instance = 1 }\n'
            catalog = f'{HEAD}[[offers]]\nname = "vm"\nkind = "vm"\nmax_instances = 1\n{sizes}{billing}'
            problem = write(folder, f"tight-{count}-{number}", jobs, int(kept.read_text()), catalog)
            output, took, _ = run(binary, problem, "--time-limit", f"{seconds}s")
            if output["recommendations"]:
                check(problem, output)
            missed += not output["recommendations"]
            verdict = "met" if output["recommendations"] else f"missed; {output['shortest_deadline']}"
            print(f"{problem.stem:<13} deadline {kept.read_text():>4} {took:5.2f} s  {verdict}", flush=True)
    print(f"missed {missed} of 18")
    return missed == 0


def odd(binary: str, folder: Path, seed: int) -> bool:
    rng = random.Random(seed)
    jobs, fleet = random_jobs(rng, 60, linked=0.25), fleet_catalog()
    deadline = round(critical_path(jobs) * 1.3) + 40
    equal = [job | {"execution": 100, "setup": 20, "teardown": 0, "cpu": 1.5, "memory": 3} for job in random_jobs(rng, 200, 0)]
    giant = [jobs[0] | {"execution": deadline - 150, "cpu": 24, "memory": 100}, *random_jobs(rng, 60, 0)[1:]]
    locked = [job | {"uses.db": int(index % 6 == 0)} for index, job in enumerate(jobs)]
    cases = [
        (write(folder, "locks", locked, 2 * deadline, fleet, "resources.db.max_instances = 2\n"), []),
        (write(folder, "equal-fleet", equal, 700, fleet), []),
        (write(folder, "equal-size", equal, 700, CUSTOM_VM), []),
        (write(folder, "giant", giant, deadline, fleet), []),
        (write(folder, "coarse", jobs, deadline, fleet.replace("period = 1\n", "period = 300\n")), []),
        (write(folder, "stages-size", jobs, 2 * deadline, CUSTOM_VM), ["--plan", "stages"]),
        (write(folder, "stages-fleet", jobs, 2 * deadline, fleet), ["--plan", "stages"]),
    ]
    is_sound = True
    for problem, options in cases:
        short, long = (run(binary, problem, "--time-limit", limit, *options)[0] for limit in ("50ms", "3s"))
        try:
            cost = check(problem, long)
        except NotPlain:
            cost = long["recommendations"][0]["cost"]["overall"]
        is_sound &= max(short["lower_bound"] or 0, long["lower_bound"]) <= cost + 0.011
        print(f"{problem.stem:<13}{cost:10.2f}  gap {1 - long['lower_bound'] / cost:5.1%}  bound after 50 ms {short['lower_bound']}", flush=True)
    return is_sound


def many_offers(rng: random.Random, count: int) -> str:
    text = HEAD
    for index in range(count):
        cpu, memory = rng.choice((2, 4, 8, 16, 32, 48, 64, 96)), rng.choice((1, 2, 4, 8, 16))
        price = (0.033 + 0.0025 * memory) * cpu * rng.uniform(1, 1.6)
        text += (
            f'[[offers]]\nname = "f{index // 8}-{index}"\nkind = "vm"\nstartup = {rng.randint(30, 60)}\n'
            f"cpu = {cpu}\nmemory = {cpu * memory}\n"
            f'[[offers.billing]]\nname = "on-demand"\nminimum = 60\nprice = {{ instance = {price:.4f} }}\n'
        )
    return text


def scale(binary: str, folder: Path, seed: int) -> bool:
    rng = random.Random(seed)
    catalog = many_offers(rng, 2000)
    for count in (500, 5000, 50_000):
        jobs: Jobs = []
        for block in range(count // 500):  # in blocks, since random_jobs is quadratic
            for job in random_jobs(rng, 500, linked=0.25):
                after = {"after": [f"{name}-{block}" for name in job["after"]]} if "after" in job else {}
                jobs.append(job | {"name": f"{job['name']}-{block}"} | after)
        problem = write(folder, f"scale-{count}", jobs, round(critical_path(jobs) * 1.2) + 100, catalog, "instance.setup = 30\n")
        for options in ([], ["--time-limit", "3s"]):
            output, seconds, memory = run(binary, problem, *options)
            gap = f"{1 - output['lower_bound'] / check(problem, output):5.1%}" if output["recommendations"] else "no answer"
            print(f"{count:>6} jobs {' '.join(options):<18}{seconds:6.2f} s {memory:5.0f} MB  gap {gap}", flush=True)
        runs = (run(binary, problem, "--time-limit", f"{round(20 * 1.25**step)}ms") for step in range(40))
        print(f"{count:>6} jobs first answer      {next(took for output, took, _ in runs if output['recommendations']):6.2f} s")
    return True


if __name__ == "__main__":
    Path(sys.argv[3]).mkdir(parents=True, exist_ok=True)
    family = {"tight": tight, "odd": odd, "scale": scale}[sys.argv[1]]
    sys.exit(0 if family(sys.argv[2], Path(sys.argv[3]), int(sys.argv[4]) if len(sys.argv) > 4 else 1) else 1)
