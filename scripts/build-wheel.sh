#!/usr/bin/env bash
# Builds a wheel that carries its image libraries: build-wheel.sh FOLDER [pip's arguments]
#
# It uses the system's compiler and libraries (debian-packages.txt), and is for $PYTHON's version on
# systems at least as new as this one. Arrow stays outside, as a process must hold only pyarrow's.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
folder=$(realpath -m "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export PATH=$work/venv/bin:/usr/bin:/bin
unset CONDA_PREFIX PYTHONPATH

"${PYTHON:-python3}" -m venv "$work/venv"
pip install --quiet auditwheel patchelf
pip wheel --quiet --no-deps --wheel-dir "$work" "${@:2}" "$checkout"
auditwheel repair --exclude 'libarrow.so.*' --exclude 'libparquet.so.*' --wheel-dir "$folder" \
  "$work"/headrace-*.whl 2>"$work/log" || { cat "$work/log" >&2; exit 1; }
ls "$folder"/headrace-*.whl
