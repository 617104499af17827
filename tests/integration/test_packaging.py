import os
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]


def test_a_wheel_runs_outside_the_checkout(tmp_path):
    def python(*words, **options):
        return subprocess.run([sys.executable, *words], check=True, capture_output=True, text=True, **options)

    site, work = tmp_path / "site", tmp_path / "work"
    work.mkdir()
    python("-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, CHECKOUT)
    python("-m", "pip", "install", "--no-deps", "--no-index", "--target", site, *tmp_path.glob("*.whl"))
    installed = {"cwd": work, "env": os.environ | {"PYTHONPATH": str(site)}}

    found = python("-c", "import orchestrator; print(orchestrator.__file__)", **installed)
    assert found.stdout.startswith(str(site))
    done = python(site / "bin" / "quidpro", "run", "demo", "epochs=2", **installed)
    assert "own coin rate" in done.stdout and "improvement" in done.stdout
    assert "epoch 2/2" in done.stderr
    (folder,) = (work / "runs").iterdir()
    for name in ("config.yaml", "metrics.csv", "traffic.csv", "summary.json", "curves.png"):
        assert (folder / name).stat().st_size
