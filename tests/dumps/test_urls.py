"""Dumps on a real S3-compatible server, on loopback."""

import os
import shutil
import socket
from subprocess import DEVNULL
from types import SimpleNamespace
from urllib.parse import quote

import pytest

import evalkit
from evalkit.errors import first_line, without_secrets
from tests import routes
from tests.processes import free_port, in_process_cluster, started, wait_until
from tests.scenes import batches_of, random_scene, without
from tests.writers import TARGET_KEYS, coco_targets, save_json, save_npz, save_parquet

RUN = random_scene(0, n_images=24, n_keypoints=3) | {"image_ids": list(range(24))}
KEY, SECRET = "KEYID", "hush/quiet+still"
TRACES = ("KEYID", "hush", "quiet", "endpoint_override")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    if shutil.which("rclone") is None:
        (pytest.fail if os.environ.get("EVALKIT_REQUIRE_RCLONE") else pytest.skip)("rclone is not on PATH")
    root, port = tmp_path_factory.mktemp("s3"), free_port()
    bucket = root / "bucket"
    (bucket / "shards").mkdir(parents=True)
    routes.FILES["compact parquet"](RUN, bucket, {})
    save_parquet(without(RUN, *TARGET_KEYS), bucket / "shards" / "_other.parquet", row_group_size=5)
    save_json(coco_targets(RUN), bucket / "targets.json")
    save_npz(RUN, bucket / "shards" / ".run.npz")
    for number, part in enumerate(batches_of(RUN, 2)):
        save_parquet(part, bucket / "shards" / f"{number}.parquet")
    (bucket / "shards" / "_SUCCESS").touch()
    (bucket / "shards" / "_cut.parquet").write_bytes((bucket / "compact.parquet").read_bytes()[:2000])

    def is_listening():
        assert process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    def url(path, secret=SECRET, safe=""):
        query = f"scheme=http&endpoint_override=127.0.0.1:{port}&region=us-east-1"
        return f"s3://{KEY}:{quote(secret, safe)}@{f'bucket/{path}'.rstrip('/')}?{query}"

    options = ("--addr", f"127.0.0.1:{port}", "--auth-key", f"{KEY},{SECRET}", "--config", "")
    with (
        started("rclone", "serve", "s3", root, *options, stderr=DEVNULL) as process,
        pytest.MonkeyPatch.context() as env,
    ):
        env.setenv("AWS_EC2_METADATA_DISABLED", "true")
        env.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
        env.setenv("AWS_DEFAULT_REGION", "us-east-1")
        env.setenv("AWS_ACCESS_KEY_ID", KEY)
        env.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
        wait_until(is_listening)
        yield SimpleNamespace(bucket=bucket, url=url)


@pytest.mark.parametrize("path", ["compact.parquet", "shards", "shards/3.parquet", ""])
def test_a_url_gives_the_summary_of_the_file(path, server):
    summary = evalkit.evaluate(server.url(path), ap=True, chunk_bytes=10_000)
    assert summary == evalkit.evaluate(server.bucket / path, ap=True)


def test_keys_can_come_from_the_environment(server):
    url = server.url("shards").replace(f"{KEY}:{quote(SECRET, '')}@", "")
    assert evalkit.evaluate(url) == evalkit.evaluate(server.bucket / "shards")


def test_targets_can_be_a_url_too(server):
    remote = evalkit.evaluate(server.url("shards/_other.parquet"), targets=server.url("targets.json"))
    assert remote == evalkit.evaluate(server.bucket / "shards/_other.parquet", targets=server.bucket / "targets.json")


@pytest.mark.parametrize("path", ["compact.parquet", "shards"])
def test_workers_read_from_the_server(path, server):
    with in_process_cluster(1) as cluster:
        summary = evalkit.evaluate(server.url(path), scheduler=cluster.scheduler_address)
    assert summary == evalkit.evaluate(server.bucket / path)


@pytest.mark.parametrize(
    ("command", "code", "said"),
    [
        ("eval {file} --json", 0, "compact.parquet"),
        ("pr-curve {root}", 0, "evalkit-out/bucket/"),
        ("eval {shards} --run first", 0, "evalkit-out/shards/"),
        ("inspect {file}", 0, "compact.parquet"),
        ("convert {shards} --to out.parquet", 0, "out.parquet"),
        ("report {file} {shards} {root}", 0, "report.html"),
        ("gate {root} --baseline {file} --junit j.xml --markdown m.md", 0, "evalkit-out/bucket/"),
        ("gate {file} --baseline {stored} --junit j.xml --markdown m.md", 2, "bucket/summary.json"),
        ("gate {root} --basline {file} --junit j.xml", 2, "--basline"),
        ("eval {absent}", 2, "s3://bucket/absent.parquet: No such file"),
        ("eval {cut}", 2, "s3://bucket/shards/_cut.parquet: cannot be read as Parquet"),
        ("eval {npz}", 2, "only Parquet is read from a URL"),
        ("eval {file} {file}", 2, "given twice"),
        ("eval {shards} --targets {file}", 2, "--targets takes a file of COCO annotations"),
        ("eval {file} --class-thresholds {stored}", 2, "bucket/summary.json"),
        ("eval {refused}", 2, "s3://bucket/compact.parquet"),
        ("eval {unescaped}", 2, "percent-encoded"),
    ],
)
def test_keys_reach_no_message_file_or_name(command, code, said, server, cli, tmp_path):
    paths = {
        "file": "compact.parquet",
        "root": "",
        "shards": "shards",
        "stored": "summary.json",
        "absent": "absent.parquet",
        "cut": "shards/_cut.parquet",
        "npz": "shards/.run.npz",
    }
    urls = {name: server.url(path) for name, path in paths.items()}
    urls |= {"refused": server.url(paths["file"], "hush-wrong"), "unescaped": server.url(paths["file"], safe="/")}
    ran = cli(*command.format(**urls).split(), "--no-plots")
    assert ran.code == code, ran.err
    assert said in ran.out + ran.err
    left = [f"{path} {path.is_file() and path.read_bytes()}" for path in tmp_path.rglob("*")]
    everything = " ".join([ran.out, ran.err, *left]).replace(str(tmp_path), "")
    assert [trace for trace in TRACES if trace in everything] == []


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("s3://id:a/b@c@bucket/run.parquet?region=x: gone.", "s3://bucket/run.parquet: gone."),
        ("open 's3:/id:key@bucket/a.json?sig=1'", "open 's3:/bucket/a.json'"),
        ("s3://bucket/run@2.parquet", "s3://bucket/run@2.parquet"),
        ("runs/12:30@home/why?.pt", "runs/12:30@home/why?.pt"),
    ],
)
def test_only_keys_and_queries_leave_a_message(text, shown):
    assert without_secrets(text) == shown


def test_keys_go_before_a_message_is_shortened():
    assert first_line(ValueError(f"bad URL s3://id:{'k' * 300}@bucket")) == "bad URL s3://bucket"
