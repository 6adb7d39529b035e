"""Compose files whose only service is `main`."""

from unittest import mock

import pytest

from rsitax_tui.core.errors import Outage
from tests.streams.support import IMAGE, graded, load, quiet, refusal, rewarding, write_task

DOCKERFILE = "FROM python:3.12-slim\n"


@pytest.fixture
def written(tmp_path):
    def write(main, config="", files=None, **more):
        compose = "services:\n  main:\n" + "".join(f"    {line}\n" for line in main.strip().splitlines())
        parts = {"environment/docker-compose.yaml": compose, "environment/Dockerfile": DOCKERFILE}
        return write_task(tmp_path, config, files=parts | (files or {}), **more)

    return write


async def spec_of(folder, **options):
    provider = mock.Mock(start=mock.AsyncMock(side_effect=Outage))
    with pytest.raises(Outage):
        await load(folder, **options).tasks[0].start(provider, quiet)
    return provider.start.call_args.args[0]


async def test_the_file_is_laid_over_the_task_as_harbor_does(written):
    main = """
working_dir: /from-compose
environment: {BOTH: compose, VERSION: 1.10, FLAG: no, PRICE: $$5, COPY: "${BOTH}/${NOT_SET_ANYWHERE:-x}"}
mem_limit: 1.5G
shm_size: 256mb
network_mode: none
command: sh -c 'serve --port 80'
healthcheck: {test: curl localhost, interval: 1m30s}
"""
    config = '[environment]\nmemory_mb = 64\ncpus = 3\n[environment.env]\nBOTH = "task"'
    spec = await spec_of(written(main, config))
    assert spec.env == {"BOTH": "task", "VERSION": "1.10", "FLAG": "no", "PRICE": "$5", "COPY": "task/x"}
    assert (spec.workdir, spec.memory_mb, spec.cpus) == ("/from-compose", 1536, 3)
    assert (spec.shared_memory_mb, spec.network, spec.command) == (
        256,
        False,
        ("sh", "-c", "serve --port 80"),
    )
    assert (spec.healthcheck["Test"], spec.healthcheck["Interval"]) == (["CMD-SHELL", "curl localhost"], 90e9)
    assert (await spec_of(written(main, '[environment]\nworkdir = "/from-task"'))).workdir == "/from-task"


async def test_a_file_in_the_style_of_older_harbor_tasks_runs(written, tmp_path):
    main = """
build: {context: "${CONTEXT_DIR}"}
image: ${MAIN_IMAGE_NAME}
command: [sh, -c, sleep infinity]
network_mode: ${NETWORK_MODE:-bridge}
environment: ["TEST_DIR=${TEST_DIR}"]
volumes: ["${HOST_VERIFIER_LOGS_PATH}:${ENV_VERIFIER_LOGS_PATH}"]
deploy: {resources: {limits: {cpus: "${CPUS}", memory: "${MEMORY}"}}}
"""
    spec = await spec_of(written(main, "[environment]\ncpus = 2\nmemory_mb = 512"))
    assert (spec.image, spec.build_context, spec.build_options) == (None, tmp_path / "environment", ())
    assert (spec.cpus, spec.memory_mb, spec.network, spec.env) == (2, 512, True, {"TEST_DIR": ""})


async def test_the_file_may_name_the_image(written):
    assert (await spec_of(written("image: mine:1", files={"environment/Dockerfile": None}))).image == "mine:1"
    assert (await spec_of(written("image: mine:1", IMAGE))).image == "mine:1"


@pytest.mark.parametrize("asking", ["environment: [MY_KEY]", "environment: {KEY: $MY_KEY}"])
async def test_a_variable_of_this_machine_must_be_allowed(written, monkeypatch, asking):
    monkeypatch.setenv("MY_KEY", "secret")
    assert "--allow-env MY_KEY" in refusal(written(asking))
    assert list((await spec_of(written(asking), allow_env=["MY_KEY"])).env.values()) == ["secret"]


@pytest.mark.parametrize(
    ("main", "cause"),
    [
        ("privileged: true\nports: ['80:80']", "Docker Compose's 'privileged', 'ports'"),
        ("volumes: ['/data:/data']", "'volumes'"),
        ("network_mode: host", "'network_mode: host'"),
        ("build: ..", "'context: ..'"),
        ("build: {dockerfile: ../task.toml}", "there is no '../task.toml'"),
        ("mem_limit: much", "write a size such as 512m"),
        ("cpus: two", "write 'cpus' as a number"),
        ("healthcheck: {interval: 5}", "write a duration such as 30s"),
        ("command: sh -c 'open", "No closing quotation"),
        ("working_dir: [/a]", "'services.main.working_dir'"),
        ("working_dir: [", "is not valid YAML"),
    ],
)
def test_what_cannot_run_is_named(written, main, cause):
    assert cause in refusal(written(main))


@pytest.mark.docker
async def test_the_container_is_what_the_file_describes(written, docker):
    main = """
build: {dockerfile: Other, args: [WORD=built]}
working_dir: /tmp
user: nobody
environment: [GREETING=hello]
command: [sh, -c, "sleep 0.5; touch /tmp/served; exec sleep 999"]
healthcheck: {test: [CMD, test, -e, /tmp/served], interval: 200ms, retries: 600}
"""
    files = {"environment/Other": f"{DOCKERFILE}ARG WORD\nENV WORD=$WORD\n", "environment/Dockerfile": None}
    test = f"cat done; {rewarding('true')}"
    task = load(written(main, files=files, test=test)).tasks[0]
    grade = await graded(task, docker, "echo $PWD $(whoami) $GREETING $WORD $(ls) > done")
    assert grade.log == "/tmp nobody hello built served\n"
