#!/usr/bin/env bash
# Builds the bundle of docs/gpu-check.md, and runs it if there is a GPU: gpu-check.sh FOLDER
#
# The wheel is for $PYTHON's version, by default that of the checkout's environment.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
folder=$(realpath -m "$1")
python=${PYTHON:-$checkout/.venv/bin/python}
cd "$checkout"

wheel=$(PYTHON=$python scripts/build-wheel.sh "$folder")
.venv/bin/python -m gpu_check.bundle "$wheel" "$folder"

if "$python" -c 'import sys, torch; sys.exit(not torch.cuda.device_count())' 2>/dev/null; then
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  tar xzf "$folder/headrace-gpu-check.tar.gz" -C "$work"
  "$python" "$work/headrace-gpu-check/run.py" --output "$folder/gpu-check-results"
else
  echo "The bundle was not run, as $python has no PyTorch that sees a GPU."
  echo "Without a GPU, the same command rehearses it on the CPU."
fi
