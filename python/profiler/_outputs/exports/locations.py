"""Chooses the locations of a Cube profile.

Cube stores a value for each path and location, whether or not the path was taken there. Where
nearly all of those would be zeros, the least busy threads and processes share a location.
"""

from __future__ import annotations

from typing import NamedTuple

#: A matrix may always have this many values, which take 4 MiB.
_FEW_VALUES = 1 << 19
#: Beyond that, the most for each value that was recorded, and the aim once they are too many.
_MOST_PER_CELL = 16
_AIM_PER_CELL = 4
_FEW_LOCATIONS = 8


class Location(NamedTuple):
    name: str
    #: The numbers of those whose values it adds up.
    threads: list[int]
    time_ns: int


class Group:
    """A process, all that have one rank, or the sum of several such."""

    def __init__(self, host: str, name: str, rank: int | None = None) -> None:
        self.host, self.name, self.rank = host, name, rank
        self.locations: list[Location] = []

    def time_ns(self) -> int:
        return sum(location.time_ns for location in self.locations)


def _sum_of(locations: list[Location]) -> Location:
    threads = [thread for location in locations for thread in location.threads]
    time_ns = sum(location.time_ns for location in locations)
    return Location(f"Sum of {len(threads)} threads", threads, time_ns)


def _busiest_groups(groups: list[Group], count: int, plural: str) -> list[Group]:
    """In their order, and then the sum of the others."""
    if len(groups) <= count + 1:
        return groups
    kept = set(sorted(groups, key=Group.time_ns, reverse=True)[:count])
    others = [group for group in groups if group not in kept]
    host, *further = {group.host for group in others}
    rest = Group("several hosts" if further else host, f"Sum of {len(others)} {plural}")
    rest.locations.append(_sum_of([at for group in others for at in group.locations]))
    return [*(group for group in groups if group in kept), rest]


def _keep_busiest_threads(groups: list[Group], count: int) -> None:
    shared = [at for group in groups if len(group.locations) > 1 for at in group.locations]
    shared.sort(key=lambda at: at.time_ns, reverse=True)
    kept = {at.threads[0] for at in shared[:count]}
    for group in groups:
        others = [at for at in group.locations if at.threads[0] not in kept]
        if len(others) > 1:
            own = [at for at in group.locations if at.threads[0] in kept]
            group.locations = [*own, _sum_of(others)]


def condense(groups: list[Group], paths: int, cells: int) -> list[Group]:
    """`cells` counts each path once for each thread that took it. Ranks are the last to share."""
    most = max(_FEW_VALUES, _MOST_PER_CELL * cells) // paths
    aim = max(_AIM_PER_CELL * cells // paths, _FEW_LOCATIONS)
    if len(groups) > most:
        ranks = [group for group in groups if group.rank is not None]
        others = [group for group in groups if group.rank is None]
        if len(ranks) > most:
            ranks = _busiest_groups(ranks, aim // 2, "ranks")
        groups = ranks + _busiest_groups(others, max(aim - len(ranks), aim // 2) // 2, "processes")
    if sum(len(group.locations) for group in groups) > most:
        _keep_busiest_threads(groups, max(aim - len(groups), aim // 2))
    return groups
