"""Reads the plain subset of problem and catalog files that the benchmark uses.

Plain means: bare numbers (seconds, GiB, vCPUs), fixed durations, evenly spaced
runs, catalogs given by path, no services. docs/ has the full formats.
"""

from __future__ import annotations

import math
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

CAPACITIES = ("cpu", "memory", "storage", "gpu")
SECONDS = {"hour": 3600, "day": 86400}
YEAR = 365 * 86400
EPSILON = 1e-6


class NotPlain(ValueError):
    pass


def plain(holds: bool, feature: str) -> None:
    if not holds:
        raise NotPlain(f"{feature}: outside the plain subset")


@dataclass(frozen=True)
class Job:
    name: str
    duration: float
    needs: dict[str, float]
    after: tuple[str, ...]
    stage: int | None


@dataclass(frozen=True)
class Range:
    min: float
    max: float
    step: float

    def holds(self, size: float) -> bool:
        steps = (size - self.min) / self.step
        return self.min - EPSILON <= size <= self.max + EPSILON and abs(steps - round(steps)) < EPSILON


@dataclass(frozen=True)
class Billing:
    name: str
    period: float
    minimum: float
    term: float  # 0 for pay-as-you-go
    hourly: dict[str, float]

    def hourly_price(self, size: dict[str, float]) -> float:
        return self.hourly.get("instance", 0) + sum(self.hourly.get(c, 0) * size.get(c, 0) for c in CAPACITIES)

    def billed_seconds(self, length: float) -> float:
        return max(self.minimum, math.ceil(length / self.period - EPSILON) * self.period)

    def stays_on(self, interval: float) -> bool:
        runs = self.period / interval
        return self.term > 0 or (round(runs) >= 1 and abs(runs - round(runs)) < EPSILON)

    def yearly_hours(self, length: float, interval: float) -> float:
        """Hours paid for in a year for an instance needed `length` seconds every `interval`."""
        plain(length <= interval + EPSILON, "runs overlap")
        if self.stays_on(interval):
            return max(YEAR, self.term) / 3600
        plain(self.period < interval or self.billed_seconds(length) <= interval, "a paid period spans part of the next run")
        plain(self.minimum <= interval or self.minimum % interval < EPSILON, "a minimum spans part of the next run")
        return min(self.billed_seconds(length), interval) / 3600 * YEAR / interval


@dataclass(frozen=True)
class Offer:
    name: str
    kind: str
    startup: float
    max_instances: int | None
    sizes: dict[str, Range]
    billing: dict[str, Billing]


@dataclass(frozen=True)
class Problem:
    deadline: float
    interval: float
    instance_setup: float
    instance_teardown: float
    jobs: list[Job]
    offers: dict[str, Offer]


@dataclass(frozen=True)
class SharedSuite:
    name: str
    interval: float
    deadline: float
    max_delay: float
    stages: list[list[Job]]


@dataclass(frozen=True)
class Sharing:
    suites: list[SharedSuite]
    offers: dict[str, Offer]

    @property
    def cycle(self) -> int:
        return math.lcm(*(round(s.interval) for s in self.suites))


def read(path: Path) -> Problem | Sharing:
    data = tomllib.loads(path.read_text())
    offers = {o.name: o for name in data["catalogs"] for o in _offers(path.parent / name)}
    plain(len(data["catalogs"]) == 1, "several catalogs")
    plain(data.get("demand", {}).get("horizon", "1y") == "1y", "another horizon")
    if "suites" in data:
        return Sharing([_suite(path.parent, s) for s in data["suites"]], offers)
    instance = data.get("instance", {})
    return Problem(
        data["deadline"], _interval(data["demand"]["runs"]),
        instance.get("setup", 0), instance.get("teardown", 0), _jobs(data), offers,
    )


def _interval(rate: str) -> float:
    count, unit = rate.split("/")
    return SECONDS[unit] / int(count)


def _jobs(data: dict[str, Any]) -> list[Job]:
    plain("timings" not in data, "measured timings")
    plain(all("max_instances" not in r for r in data.get("resources", {}).values()), "a limited resource")

    def needs(job: dict[str, Any], capacity: str) -> float:
        used = job.get("uses", {}).items()
        return job.get(capacity, 0) + sum(n * data["resources"][r].get(capacity, 0) for r, n in used)

    return [
        Job(
            job["name"], sum(job.get(phase, 0) for phase in ("setup", "execution", "teardown")),
            {c: needs(job, c) for c in CAPACITIES}, tuple(job.get("after", ())), job.get("stage"),
        )
        for job in data["jobs"]
    ]


def _suite(folder: Path, suite: dict[str, Any]) -> SharedSuite:
    jobs = _jobs(tomllib.loads((folder / suite["problem"]).read_text()))
    stages = [[j for j in jobs if (j.stage or 0) == s] for s in sorted({j.stage or 0 for j in jobs})]
    interval = _interval(suite["runs"])
    return SharedSuite(suite["name"], interval, suite["deadline"], suite.get("max_delay", interval), stages)


def _offers(path: Path) -> list[Offer]:
    def size(value: Any) -> Range:
        plain(not isinstance(value, list), "a list of sizes")
        return Range(**value) if isinstance(value, dict) else Range(value, value, 1)

    def billing(entry: dict[str, Any]) -> Billing:
        price = dict(entry["price"])
        per = price.pop("per", 3600)
        hourly = {key: value * 3600 / per for key, value in price.items()}
        count, unit = re.findall(r"(\d+)(y|mo)", entry.get("term", "0y"))[0]
        term = int(count) * (YEAR if unit == "y" else YEAR / 12)
        return Billing(entry["name"], entry.get("period", 1), entry.get("minimum", 0), term, hourly)

    return [
        Offer(
            o["name"], o["kind"], o.get("startup", 0), o.get("max_instances"),
            {c: size(o[c]) for c in CAPACITIES if c in o}, {b["name"]: billing(b) for b in o["billing"]},
        )
        for o in tomllib.loads(path.read_text())["offers"]
    ]
