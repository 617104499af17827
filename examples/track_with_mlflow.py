"""Logs a run to MLflow as it trains. Everything stays in the working folder, and no account is needed.

pip install mlflow
python examples/track_with_mlflow.py [EPOCHS]
MLFLOW_DISABLE_TELEMETRY=true mlflow server --backend-store-uri sqlite:///mlflow.db
"""

import os
import sys

# Before the import, or MLflow reports its use to its makers.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")

import mlflow

from quidpro import EpochResult, run


def log_epoch(result: EpochResult) -> None:
    if result.epoch == 1:
        mlflow.log_params(result.run.config)
    mlflow.log_metrics(result.means, step=result.epoch)


epochs = int(sys.argv[1]) if len(sys.argv) > 1 else 150
mlflow.set_tracking_uri("sqlite:///mlflow.db")
mlflow.set_experiment("quidpro")

with mlflow.start_run():
    trained = run("demo", epochs=epochs, seeds=3, transport="memory", on_epoch=log_epoch)
    mlflow.log_artifact(str(trained.path / "curves.png"))
