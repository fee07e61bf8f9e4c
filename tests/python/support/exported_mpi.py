"""The messages of an OTF2 archive, paired as its readers pair them."""

import re
from collections import defaultdict

import pytest
from helpers import execute


def ahead(seconds):
    """The start of a command whose monotonic clock shows that much more."""
    words = ["unshare", "--time", "--fork", f"--monotonic={seconds}"]
    if (result := execute([*words, "true"])).returncode != 0:
        pytest.skip(f"no time namespace can be made: {result.stderr.strip()}")
    return words


def field(text, name):
    """The number in a field, which for a definition or a peer is that in angle brackets."""
    found = re.search(rf'\b{name}: (?:(?:\d+ \()?"[^"]*" <(\d+)>|(\d+))', text)
    return found and int(found[1] or found[2])


def group_names(trace):
    return [re.search(r'Name: "(.*?)"', text)[1] for text in trace.definitions["LOCATION_GROUP"]]


def matched(trace):
    """((communicator, sender, receiver, tag), send, receive) for each. None may lack an end."""
    ranks = [field(text, "Group") for text in trace.definitions["LOCATION"]]
    posts = {
        (ranks[event.location], field(event.rest, "Request")): event.time
        for event in trace.of("MPI_IRECV_REQUEST")
    }
    sends, receives = defaultdict(list), defaultdict(list)
    for event in trace.of("MPI_SEND", "MPI_ISEND", "MPI_RECV", "MPI_IRECV"):
        own, request = ranks[event.location], field(event.rest, "Request") or 0
        among, tag = field(event.rest, "Communicator"), field(event.rest, "Tag")
        if event.kind.endswith("SEND"):
            key = among, own, ranks[field(event.rest, "Receiver")], tag
            sends[key].append((event.time, request, event))
        else:
            key = among, ranks[field(event.rest, "Sender")], own, tag
            receives[key].append((posts[own, request] if request else event.time, request, event))
    assert sends.keys() == receives.keys()
    return [
        (key, sent[2], got[2])
        for key in sends
        for sent, got in zip(sorted(sends[key]), sorted(receives[key]), strict=True)
    ]
