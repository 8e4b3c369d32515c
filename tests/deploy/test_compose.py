"""docker-compose.yml, without a Docker engine: its commands run here as plain processes."""

import json
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import psycopg

from tests.conftest import require
from tests.support.processes import SOLQ, Solq, environment
from tests.support.waiting import free_port, until

FILE = Path(__file__).parents[2] / "docker-compose.yml"
SECRETS = {"POSTGRES_PASSWORD": "one", "REDIS_PASSWORD": "two", "SOLQ_API_KEY": "three"}


def read_compose(*options, **variables):
    require(shutil.which("docker-compose"), "docker-compose", "docker-compose")
    command = ["docker-compose", "--file", FILE, "--env-file", "/dev/null", *options, "config"]
    return subprocess.run(
        [*command, "--format", "json"],
        env=environment() | variables,
        capture_output=True,
        text=True,
    )


def test_no_password_is_built_in():
    for missing in SECRETS:
        result = read_compose(**SECRETS | {missing: ""})
        assert result.returncode and missing in result.stderr


def test_the_gpu_profile_adds_a_worker_that_asks_for_a_gpu():
    worker = json.loads(read_compose("--profile", "gpu", **SECRETS).stdout)["services"][
        "gpu-worker"
    ]
    assert worker["command"] == ["worker", "--device", "cuda"]
    assert f"AS {worker['build']['target']}\n" in FILE.with_name("Dockerfile").read_text()


def test_its_commands_and_environment_make_a_healthy_cluster(postgres, new_redis, tiny_model):
    services = json.loads(read_compose(**SECRETS, SOLQ_MODEL=tiny_model).stdout)["services"]
    with psycopg.connect(postgres.url(), autocommit=True) as connection:
        connection.execute(
            f"CREATE DATABASE {services['postgres']['environment']['POSTGRES_USER']}"
        )
    port = free_port()

    with ExitStack() as stack:
        redis = stack.enter_context(new_redis(*services["redis"]["command"][1:]))
        on_loopback = {
            "postgres:5432": f"127.0.0.1:{postgres.port}",
            "redis:6379": f"127.0.0.1:{redis.port}",
            "127.0.0.1:8750": f"127.0.0.1:{port}",
            "0.0.0.0": "127.0.0.1",
        }
        text = json.dumps(services)
        for in_docker, here in on_loopback.items():
            text = text.replace(in_docker, here)
        services = json.loads(text)

        def start(name):
            variables = services[name]["environment"].items()
            settings = {key[5:].lower(): value for key, value in variables if key[:5] == "SOLQ_"}
            return stack.enter_context(
                Solq(*services[name]["command"], listen_port=port, **settings)
            )

        def is_healthy(name):
            _, program, *arguments = services[name]["healthcheck"]["test"]
            command = {"solq": SOLQ, "python": [sys.executable]}[program]
            env = environment() | services[name]["environment"]
            return not subprocess.run(
                [*command, *arguments], env=env, capture_output=True
            ).returncode

        assert start("migrate").process.wait() == 0
        assert not is_healthy("api") and not is_healthy("worker")
        api, _ = start("api").ready(), start("worker")
        assert api.client.generate("Hello", max_tokens=4).usage.completion_tokens
        until(lambda: is_healthy("api") and is_healthy("worker"))
