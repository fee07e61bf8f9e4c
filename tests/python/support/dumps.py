"""Scripts for pyperfdump, and reading the files that they leave."""

import csv
import os
import textwrap

import h5py

PRELUDE = """
import mmap, os, sys, time
import pyperfdump
from pyperfdump import *

def fresh(pages):
    block = mmap.mmap(-1, pages * mmap.PAGESIZE, mmap.MAP_PRIVATE)
    block.madvise(mmap.MADV_NOHUGEPAGE)
    return block

def touch(pages):
    with fresh(pages) as block:
        for offset in range(0, len(block), mmap.PAGESIZE):
            block[offset] = 1

def profile(pages):
    start_profile()
    touch(pages)
    end_profile()

def dump(name, pages):
    start_region(name)
    profile(pages)
    end_region()

def say(*words):
    os.write(1, (" ".join(map(str, words)) + "\\n").encode())

touch(1)
"""


def script(code):
    return PRELUDE + textwrap.dedent(code)


def environment(**settings):
    """environment(events="a,b") sets PDUMP_EVENTS. None leaves a variable unset."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("PDUMP_")}
    settings = {"events": "page-faults", **settings}
    return env | {f"PDUMP_{k.upper()}": str(v) for k, v in settings.items() if v is not None}


def pages(count):
    """Scripts touch hundreds of pages, and Python's allocator adds a few faults of its own."""
    count = int(count)
    return count - count % 100 if count > 0 and count % 100 < 10 else count


def rows_of(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def faults_in_csv(path):
    """[(rank, region, pages)], without the rank where the file has none."""
    return [(*row[:-2], pages(row[-1])) for row in rows_of(path) if row[-2] == "page-faults"]


def datasets_of(path):
    """{path in the file: a list of steps for each rank}. It checks the layout."""
    found = {}

    def visit(name, item):
        if isinstance(item, h5py.Dataset):
            assert item.dtype == ("float64" if name.endswith("/Runtime") else "int64")
            assert item.maxshape[1:] == (1, None)
            found[name] = item[:, 0, :].tolist()

    with h5py.File(path) as file:
        file.visititems(visit)
    return found


def faults_in_hdf5(path, event="page-faults"):
    return {
        name.removesuffix(f"/{event}"): [list(map(pages, steps)) for steps in ranks]
        for name, ranks in datasets_of(path).items()
        if name.endswith(f"/{event}")
    }
