import asyncio
import os
import subprocess
import sys

from orchestrator.conducting.session import wait_for


def test_workers_start_where_python_prints_at_start_up_and_has_a_path_object_to_import_from(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('Welcome to the cluster')")
    script = (
        "import pathlib, sys, orchestrator; sys.path.append(pathlib.Path('mine'));"
        "orchestrator.run('demo', epochs=1, transport='memory', out='run', quiet=True)"
    )
    paths = os.pathsep.join([str(tmp_path), *map(os.path.abspath, sys.path)])
    subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | {"PYTHONPATH": paths}, check=True
    )
    assert (tmp_path / "run" / "metrics.csv").stat().st_size


def test_a_plugin_that_reads_the_command_line_finds_no_argument_of_ours(tmp_path):
    (tmp_path / "parsing.py").write_text(
        "import argparse, agent_node\n"
        "argparse.ArgumentParser().parse_args()\n"
        "class Parsing(agent_node.Protocol): pass\n"
    )
    script = (
        "import orchestrator;"
        "orchestrator.run(protocol='parsing:Parsing', epochs=1, transport='memory', out='run', quiet=True)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert (tmp_path / "run" / "metrics.csv").stat().st_size


def test_the_orchestrator_starts_a_command_without_running_fork_handlers():
    async def start_one():
        return await (await asyncio.create_subprocess_exec("true", start_new_session=True)).wait()

    forks = []
    os.register_at_fork(before=lambda: forks.append(True))
    assert wait_for(start_one()) == 0
    assert not forks
