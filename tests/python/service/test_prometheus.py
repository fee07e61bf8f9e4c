"""The service's /metrics, as Prometheus and its tools read it."""

import http.client
import json
import os
import re
import shutil
import signal
import socket
import subprocess
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import pytest
from helpers import (
    PATIENCE,
    PERFLOOM,
    descendants,
    execute,
    needs_no_pmu,
    output_of,
    perfloom,
    unwrapped,
    wait_for,
)
from prometheus_client.parser import text_string_to_metric_families

from profiler import ProfilerError, load, service

pytestmark = pytest.mark.usefixtures("stops_service")
ODD_NAME = 'a"b\\n{c}, größe'
#: Holds a child back for a second before it asks to die with its parent.
LATE_PRCTL = """
#include <linux/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
int prctl(int option, long a, long b, long c, long d)
{
    if (option == PR_SET_PDEATHSIG)
        sleep(1);
    return syscall(SYS_prctl, option, a, b, c, d);
}
"""


def tool(name):
    if path := shutil.which(name):
        return path
    give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    return give_up(f"{name} is not on PATH; `./dev test python` fetches it")


def get(url):
    """Unlike urllib, this asks no proxy."""
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc)
    try:
        connection.request("GET", parts._replace(scheme="", netloc="").geturl())
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def scrape():
    """{(metric, job, event): value}, without the labels that a metric lacks."""
    status, text = get(service.status().metrics_url)
    assert status == 200
    return {
        (sample.name, *filter(None, map(sample.labels.get, ("job_name", "event")))): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def listening():
    """The local addresses, as /proc/net writes them, at which this test's processes listen."""
    links = set()
    for member in descendants():
        links |= {os.path.realpath(fd) for fd in Path(f"/proc/{member.pid}/fd").iterdir()}
    held = {os.path.basename(link) for link in links}
    tables = Path("/proc/net").glob("tcp*")
    rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    return [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in held]


def port_of(status):
    return urlsplit(status.metrics_url).port


def test_metrics_are_off_by_default():
    assert service.start().metrics_url is None
    assert listening() == []
    with pytest.raises(ProfilerError, match="already running, with no metrics"):
        service.start(metrics=0)


@pytest.mark.parametrize(("address", "host"), [("0", "0100007F"), ("127.0.0.2:0", "0200007F")])
def test_metrics_are_on_loopback_unless_told_otherwise(address, host):
    result = perfloom("daemon", "start", "--metrics", address)
    status = service.status()
    assert f"Metrics: {status.metrics_url}" in result.stdout
    assert scrape() == {("perfloom_missed_ticks_total",): 0, ("perfloom_jobs_started_total",): 0}
    assert listening() == [f"{host}:{port_of(status):04X}"]
    assert get(status.metrics_url.removesuffix("metrics"))[0] == 404


def test_the_service_holds_no_folder_of_its_starter():
    service.start(metrics=0)
    scrape()
    assert [os.readlink(f"/proc/{p.pid}/cwd") for p in descendants()] == ["/", "/"]


@pytest.mark.parametrize("address", ["", "http", "-1", "65536", "127.0.0.1:"])
def test_a_wrong_address_starts_nothing(address):
    with pytest.raises(ProfilerError, match="Give a port"):
        service.start(metrics=address)
    assert service.status() is None


def test_a_port_in_use_starts_nothing():
    with socket.create_server(("127.0.0.1", 0)) as other:
        result = perfloom("daemon", "start", "--metrics", str(other.getsockname()[1]))
    assert result.returncode == 125
    assert "in use. Choose another port" in unwrapped(result.stderr)
    assert service.status() is None


def test_starts_at_once_share_the_port(spawn):
    port = port_of(service.start(metrics=0))
    service.stop()
    command = [*PERFLOOM, "daemon", "start", "--metrics", str(port)]
    for start in [spawn(command, stdout=subprocess.PIPE) for _ in range(3)]:
        assert f":{port}/metrics" in start.communicate(timeout=PATIENCE)[0]


def test_the_port_is_free_after_a_stop_or_a_kill():
    port = port_of(service.start(metrics=0))
    scrape()
    service.stop()
    os.kill(service.start(metrics=port).pid, signal.SIGKILL)
    wait_for(lambda: not descendants(), "the exporter to end")
    assert port_of(service.start(metrics=port)) == port_of(service.start(metrics=port)) == port
    assert scrape()["perfloom_jobs_started_total",] == 0


def test_the_exporter_does_not_outlive_a_service_that_is_killed_at_once(tmp_path, monkeypatch):
    (tmp_path / "late.c").write_text(LATE_PRCTL)
    output_of(["cc", "-shared", "-fPIC", "late.c", "-o", "late.so"], cwd=tmp_path)
    monkeypatch.setenv("LD_PRELOAD", str(tmp_path / "late.so"))
    os.kill(service.start(metrics=0).pid, signal.SIGKILL)
    wait_for(lambda: not descendants(), "the exporter to end")


def test_a_silent_connection_does_not_hold_up_a_scrape():
    with socket.create_connection(("127.0.0.1", port_of(service.start(metrics=0)))) as silent:
        assert scrape()["perfloom_jobs_started_total",] == 0
        silent.setblocking(False)
        with pytest.raises(BlockingIOError):
            silent.recv(1)


def test_the_values_are_those_of_the_recording(start_job):
    service.start(metrics=0)
    job, pid = start_job(ODD_NAME, "pages", 5000, period=0.001)
    faults = ("perfloom_events_total", ODD_NAME, "page-faults")
    wait_for(lambda: scrape().get(faults, 0) >= 5000, "the count")
    assert scrape()["perfloom_job_running", ODD_NAME] == 1

    worker = os.getsid(pid)
    os.kill(worker, signal.SIGSTOP)
    start_job("clock", period=0.01, timeout=0.2)[0].wait()  # Meanwhile the first misses ticks.
    os.kill(worker, signal.SIGCONT)
    job.stop()
    recording, values = load(job.path), scrape()
    assert values[faults] == recording.totals["page-faults"]
    assert values["perfloom_coverage_ratio", ODD_NAME, "page-faults"] == 1
    assert values["perfloom_job_missed_ticks_total", ODD_NAME] == recording.missed > 0
    assert values["perfloom_missed_ticks_total",] == recording.missed + load("clock.loom").missed
    assert values["perfloom_job_running", ODD_NAME] == values["perfloom_job_failed", ODD_NAME] == 0
    assert values["perfloom_jobs_started_total",] == 2

    start_job(ODD_NAME, period=None)
    assert scrape()["perfloom_missed_ticks_total",] == values["perfloom_missed_ticks_total",]
    assert faults not in scrape()  # There is no row yet.


@needs_no_pmu
def test_an_unsupported_event_gives_no_sample(start_job):
    service.start(metrics=0)
    with pytest.warns(Warning, match="cycles"):
        job, _ = start_job("a", events=["cycles", "page-faults"])
    job.stop()
    values = scrape()
    assert ("perfloom_events_total", "a", "cycles") not in values
    assert values["perfloom_coverage_ratio", "a", "cycles"] == 0
    assert values["perfloom_events_total", "a", "page-faults"] > 0


def test_promtool_finds_no_fault(start_job):
    promtool = tool("promtool")
    url = service.start(metrics=0).metrics_url
    start_job(ODD_NAME, events=["task-clock", "page-faults", "page-faults"])[0].stop()
    text = get(url)[1]
    assert text.count("perfloom_events_total{") == 3
    result = execute([promtool, "check", "metrics"], input=text)
    assert (result.returncode, result.stdout + result.stderr) == (0, "")


def test_prometheus_scrapes_it(start_job, spawn):
    prometheus = tool("prometheus")
    target = urlsplit(service.start(metrics=0).metrics_url).netloc
    faults = start_job(ODD_NAME, "pages", 5000)[0].stop().totals["page-faults"]
    scraping = {"job_name": "perfloom", "static_configs": [{"targets": [target]}]}
    settings = {"global": {"scrape_interval": "1s"}, "scrape_configs": [scraping]}
    Path("prometheus.yml").write_text(json.dumps(settings))
    files = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    with open("log", "w") as log:
        server = spawn([prometheus, "--web.listen-address=127.0.0.1:0", *files], stderr=log)

    def address():
        assert server.poll() is None, Path("log").read_text()
        return re.search(r'"Listening on" address=(\S+)', Path("log").read_text())

    url = f"http://{wait_for(address, 'Prometheus to listen')[1]}/api/v1/query?"

    def query():
        status, text = get(url + urlencode({"query": "perfloom_events_total"}))
        return status == 200 and json.loads(text)["data"]["result"]

    (series,) = wait_for(query, "a scrape")
    assert (series["metric"]["job_name"], series["metric"]["event"]) == (ODD_NAME, "page-faults")
    assert float(series["value"][1]) == faults
