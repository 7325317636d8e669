#!/bin/sh
# Make .venv-peers, the environment of the systems that the benchmarks compare evalkit with.
set -eu
cd "$(dirname "$0")/.."

site_packages() { "$1/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))'; }
install() { .venv-peers/bin/python -m pip install --quiet --disable-pip-version-check "$@"; }

.venv/bin/python -m venv .venv-peers
# Borrowing the project's packages saves a second copy of torch, and both sides then run the same one.
site_packages .venv > "$(site_packages .venv-peers)/project.pth"

install ultrafast-pycocotools==0.1.14 hotcoco pycocotools tensorboard

# luxonis-train pins torch below 2.13 but runs on later releases, so its dependencies are named here.
install blobconverter cyclopts grad-cam lightning "luxonis-ml[data,tracker]<0.11" mlflow-skinny wandb \
    onnx onnxruntime onnxscript onnxsim optuna optuna-integration psutil pytorch-metric-learning seaborn \
    semver tabulate termcolor hubai-sdk torchmetrics faster-coco-eval
install --no-deps luxonis-train==0.6.0
