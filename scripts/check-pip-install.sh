#!/usr/bin/env bash
# Checks `pip install .` as a user meets it: the system's Python, compiler and libraries (those of
# debian-packages.txt), a plain virtual environment, no PyTorch, and a folder outside the checkout.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export PATH=$work/venv/bin:/usr/bin:/bin HEADRACE_CACHE_DIR=$work/cache
unset CONDA_PREFIX PYTHONPATH

python3 -m venv venv
# Unoptimised, which halves the time and finds the same missing headers and libraries.
pip install --quiet --config-settings=cmake.define.CMAKE_CXX_FLAGS_RELEASE=-O0 "$checkout"

headrace --version
headrace generate table --data-dir table --num-rows 1000 --num-files 2
python -m headrace generate photos --data-dir photos --num-photos 4 --num-classes 2
python - <<'PYTHON'
import headrace as hr
from headrace import image

table = hr.Loader(hr.read_parquet("table"), batch_size=64, shuffle=True)
assert sorted(key for batch in table for key in batch["key"]) == list(range(1000))
photos = hr.read_images("photos").decode_image("image", image.RandomResizedCrop(32))
assert next(iter(hr.Loader(photos, batch_size=4)))["image"].shape == (4, 3, 32, 32)
PYTHON
echo "pip install works"
