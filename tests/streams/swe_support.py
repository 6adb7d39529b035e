"""A repository in SWE-Chain-Evo's layout, whose "image" is a folder that the host sandbox copies."""

import json
from dataclasses import replace

from tests.streams.support import commit, git, load, write_files


class FolderAsImage:
    name = "docker"

    def __init__(self, host, folder, env=lambda spec: {}):
        self._host, self._folder, self._env = host, folder, env
        self.started = []

    async def start(self, spec, progress):
        self.started.append(spec)
        local = replace(spec, image=None, portable_files=self._folder, env={**spec.env, **self._env(spec)})
        return await self._host.start(local, progress)


def write_instance(folder, before, fix, tests, command, **fields):
    """Leaves `folder/repo` at its last commit, answer included, as the published images are."""
    repo = folder / "repo"
    commits = [
        commit(repo, message, files) for message, files in [("Base", before), ("Fix", fix), ("Test", tests)]
    ]
    instance = {
        "instance_id": "org__project_lc_0001",
        "repo": "org/project",
        "image": "project:latest",
        "problem_statement": "Make it add.",
        "pass_to_pass": [],
        "raw": {
            "base_commit": commits[0],
            "patch": git(repo, "diff", "--binary", commits[0], commits[1]),
            "test_patch": git(repo, "diff", "--binary", commits[1], commits[2]).removesuffix("\n"),
            "test_cmds": [command],
            "language": fields.pop("language", "Python"),
        },
    } | fields
    file = f"chains/one/instances/000-{instance['instance_id']}.json"
    write_files(folder / "stream", {"chains/one/chain.json": "{}", file: json.dumps(instance)})
    return load(folder / "stream").tasks[0]
