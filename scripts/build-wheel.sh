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
python=$(command -v "${PYTHON:-/usr/bin/python3}")
export PATH=$work/venv/bin:/usr/bin:/bin
unset CONDA_PREFIX PYTHONPATH

"$python" -m venv "$work/venv"
pip install --quiet auditwheel patchelf
pip wheel --quiet --no-deps --wheel-dir "$work" "${@:2}" "$checkout"
auditwheel repair --exclude 'libarrow.so.*' --exclude 'libparquet.so.*' --wheel-dir "$work/out" \
  "$work"/headrace-*.whl 2>"$work/log" || { cat "$work/log" >&2; exit 1; }
mkdir -p "$folder"
cp "$work"/out/*.whl "$folder"
echo "$folder/$(ls "$work/out")"
