"""`python -m profiler` is the perfloom command."""

from profiler._cli.main import main

raise SystemExit(main())
