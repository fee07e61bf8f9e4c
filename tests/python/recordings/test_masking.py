"""Credentials in a command line reach the program, and nothing that is stored or shown."""

import gzip
import pickle
import shlex
import sys
import tarfile
from pathlib import Path

import pytest
from helpers import PERFLOOM, announced, output_of, perfloom, python
from html_helpers import Content
from streams import parts, rewrite

from profiler import load, profiler

pytestmark = pytest.mark.usefixtures("in_tmp_path")
SECRET = "hunter2"

#: Each % is a secret.
MASKED = r"""
    --password=% --password % -password % --api-key % --apiKey=% --token % --client_secret %
    -Dfoo.password=% -Dpassword=% -DAPI_KEY=% --db-pass % --secret-key % --access-token=% --pwd %
    --passphrase % --password2=% --secret-value % --developer-token % /password=% -password:%
    env PGPASSWORD=% MYSQL_PWD=% AWS_SECRET_ACCESS_KEY=% STRIPE_KEY=% SECRET_KEY_BASE=% psql
    docker run -e GITHUB_TOKEN=% --env=DB_PASSWORD=% --set db.auth.password=%,replicas=3 image
    -H 'Authorization: Bearer %' -H 'authorization:Basic %' '--header=X-Api-Key: %' -H 'Cookie: %'
    -H 'PRIVATE-TOKEN: %' -H X-Auth-Token:% Authorization: Bearer % '-HAuthorization: token %'
    postgres://me:%@db:5432/app --url=https://me@example.org:%@host/a@b redis://:%@host
    'https://host/a?b=1&token=%&c=2' 'https://host?key=%' 'https://host?X-Amz-Signature=%&d=4'
    mongodb://me:%@a:1,b:2/db 'me:%@tcp(db:3306)/app' jdbc:oracle:thin:scott/%@db:1521:x
    http://a:1/,http://me:%@b/ 'jdbc:sqlserver://db:1433;user=me;password=%;encrypt=true'
    'Server=db; User Id=me; Password=%;' 'Pwd=%;User Id=me' 'host=db password=% user=me'
    '{"user":"me","password":"%","n":1}' '{"api_key": "%"}' 'JAVA_OPTS=-Da.password=% -Xmx1g'
    sh -c 'PGPASSWORD=% psql -h db; app --token % --n 3 | b --password=% && c'
    bash -lc "export A_TOKEN='%'; curl -H \"Authorization: Bearer %\" 'http://me:%@h?token=%' -o f"
    sh -c 'app --password "%" "--token=%" -d "{\"secret\": \"%\"}" next'
    python -c 'connect(password="%", port=1); run(["app", "--token", "%"]); api_key = "%"'
    ssh host 'app --api-key % --n 3'
    mysql -u me -p% db
    sshpass -p % ssh -p 22 host
    /usr/bin/curl -u me:% --user=me:% https://host
    redis-cli -a % config set requirepass %
    docker login -u me -p % registry
    openssl enc -passin %
    app --user me:% --proxy-user=me:% --login "me@example.org:%"
    sh -c 'app --user me:% --n 3; app --user="me:%" next'
    https://hooks.slack.com/services/% '--url=https://discord.com/api/webhooks/%?wait=true'
    HOOK=https://acme.webhook.office.com/webhookb2/% '{"to": "https://api.telegram.org/bot%"}'
"""
READABLE = r"""
    --max-tokens 100 --tokenizer bert --key-file path --password-file path --no-password x
    --token-file=t --password-stdin x --secret-name db --max_new_tokens=5 --eos-token '</s>'
    --password --verbose --password -h host --password= --ask-pass site.yml --use-token=true
    sort --key=2 -k 2 --sort-key name --public-key abc --private-key ~/.ssh/id --keyboard us
    --key reports/2024-01-summary --ssh-key ./0123456789abcdef --key 1700000000000000
    ffmpeg -pass 1 --bypass x --passes 3 --author me --auth none --credentials key.json
    grep password file PWD=/home/me SORT_KEY=name TOKENIZERS_PARALLELISM=false
    https://host:8080/a@b ssh://git@host/a git@host:a/b.git 'http://[::1]:80/@me' me@host:/a
    docker run -u 1000:1000 -p 80:80 my-secret:latest ubuntu:22.04@sha256:ab mailto:me@host
    pytest tests/test_token.py::test_password app.token:main 'https://host?page=2&tokens=3'
    python -c 'token = read(); print(token == 1, "the password is wrong")'
    mysql -p db -P3306
    --pin 0-3 --pin 12 --pin=0,2,4,6 --pin cores --pin socket0 --pin 0xff00ff --pin numpy==1.26
    --otp 26.2.1 --spin 100000 --pin-threads 1024 --no-pin 1234 --user me --user --verbose
    --user 1000:1000 --user=app:app --user app:staff --user app:100 --user '$UID:$GID'
    docker run --user app:builders --user=app:65534 image
    https://discord.com/channels/1/2 https://api.slack.com/services/a https://host/api/webhooks/1
"""


def shown(words):
    return profiler(["true", *words], ["page-faults"]).run().command[1:]


@pytest.mark.parametrize("line", MASKED.strip().splitlines(), ids=lambda line: line.strip()[:30])
def test_only_the_credential_is_masked(line):
    words = shlex.split(line)
    masked = [word.replace("%", "***") for word in words]
    for secret in SECRET, "aB3+x_9.Z-q==":
        assert shown([word.replace("%", secret) for word in words]) == masked
    assert shown(masked) == masked


@pytest.mark.parametrize("line", READABLE.strip().splitlines(), ids=lambda line: line.strip()[:30])
def test_what_only_looks_like_one_stays_readable(line):
    assert shown(shlex.split(line)) == shlex.split(line)


@pytest.mark.parametrize(
    ("given", "masked"),
    [
        (["--password=a b;c&d=e'f"], ["--password=***"]),
        (["--password", "-a1 b", "c"], ["--password", "***", "c"]),
        (["--token", "--token", "a"], ["--token", "--token", "***"]),
        (["PGPASSWORD=a b;c"], ["PGPASSWORD=***"]),
        (["x://me:a/b#c?d@host/e", "x://me:a@b@host/e"], ["x://me:***@host/e"] * 2),
        ([f"https://{'a1' * 20}@host/b"], ["https://***@host/b"]),
        (["--key", "aB3" * 6, f"--acme-key=sk-{'aB3' * 6}"], ["--key", "***", "--acme-key=***"]),
        (
            ["--pin", "0420", "--otp=123456", "SIM_PIN=1234"],
            ["--pin", "***", "--otp=***", "SIM_PIN=***"],
        ),
        (["--so-pin", SECRET, "--otp", "cb" * 22], ["--so-pin", "***", "--otp", "***"]),
        (["--user", "me:123456", "--user=me:open sesame"], ["--user", "me:***", "--user=me:***"]),
        (
            ["-c", "a https://hooks.slack.com/services/T0/B0/c;d"],
            ["-c", "a https://hooks.slack.com/services/***;d"],
        ),
        (["A=1;Pwd={a;b=c};D=2"], ["A=1;Pwd=***;D=2"]),
        (["-c", r"a --token 'b'\''c d' e"], ["-c", "a --token '***' e"]),
        (["-c", r"a --token b\ c d"], ["-c", "a --token *** d"]),
        (["-c", "a --token \\\n  b\nc"], ["-c", "a --token \\\n  ***\nc"]),
    ],
)
def test_odd_values_are_masked_whole(given, masked):
    assert shown(given) == masked


def holders(folder="."):
    """The files that have the secret, also when they are unpacked."""

    def content(path):
        if path.suffix == ".cubex":
            with tarfile.open(path) as archive:
                return archive.extractfile("anchor.xml").read()
        data = path.read_bytes()
        return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data

    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return [path for path in files if SECRET.encode() in content(path)]


def write_all_outputs(recording):
    Path("out").mkdir()
    for name in "json", "hdf5", "perfetto", "otf2", "cubex":
        output_of([*PERFLOOM, "export", recording, "-f", name, "-o", f"out/a.{name}"])
    output_of([*PERFLOOM, "report", recording, "--html", "out/a.html"])
    Path("out/report").write_text(output_of([*PERFLOOM, "report", recording]))
    Path("out/compare").write_text(output_of([*PERFLOOM, "compare", "--json", *[recording] * 2]))
    Path("out/unpacked").write_text(repr(vars(Content(Path("out/a.html")))))
    for name in "a.json", "unpacked", "compare":
        assert "--token=***" in Path("out", name).read_text()


def test_the_program_gets_them_and_no_file_does():
    Path("app.py").write_text("import sys; (lambda: print(sys.argv[1]))()")
    result = perfloom(
        "record", "--include", "__main__", sys.executable, "app.py", f"--token={SECRET}"
    )
    assert (result.stdout, SECRET in result.stderr) == (f"--token={SECRET}\n", False)
    assert list(Path("run.loom").glob("probe-*"))
    write_all_outputs("run.loom")
    assert holders() == []


def test_a_recording_that_has_them_gives_none_away():
    Path("app.py").write_text("(lambda: 0)()")
    perfloom("record", "--include", "__main__", sys.executable, "app.py", f"--other={SECRET}")
    rewrite(Path("run.loom"), {b"--other": b"--token"})
    for stream in Path("run.loom").glob("probe-*.stream"):
        rewrite(stream, {b"--other": b"--token"})
    assert f"--token={SECRET}".encode() in parts(Path("run.loom"))[0].read_bytes()
    write_all_outputs("run.loom")
    load("run.loom").samples.save("out/saved")
    assert holders("out") == []


def test_results_and_a_program_that_traces_itself_keep_none():
    perf = profiler(["true", "--token", SECRET], ["page-faults"])
    data = perf.run()
    data.save("saved")
    Path("shown").write_bytes(pickle.dumps(data) + f"{perf} {data} {data._repr_html_()}".encode())
    output_of(python("import profiler\nwith profiler.trace('own'): pass", "--token", SECRET))
    assert load("own").command[-2:] == ["--token", "***"]
    assert holders() == []


def test_an_attached_process_and_a_job_are_masked(spawn, stops_service):
    script = "echo $$ >pid; read line"
    process = spawn(["sh", "-c", script, f"--token={SECRET}"], stdin=-1)
    announced(Path("pid"))
    output_of([*PERFLOOM, "record", "--detach", "-e", "page-faults", "-p", str(process.pid)])
    for options in [], ["--json"]:
        listing = output_of([*PERFLOOM, "jobs", *options])
        assert ("--token=***" in listing, SECRET in listing) == (True, False)
    output_of([*PERFLOOM, "stop", "run"])
    assert holders() == []
