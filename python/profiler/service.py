"""The service: one perfloomd for each user, whose jobs outlive the programs that start them.

`profiler(...).detach(name)` starts a job. `PERFLOOM_SOCKET` overrides the path of the socket.
"""

from profiler._measure.service_client import Job, Status, job, jobs, start, status, stop

__all__ = ["Job", "Status", "job", "jobs", "start", "status", "stop"]
