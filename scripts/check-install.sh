#!/usr/bin/env bash
# Installs Headrace as a user would, and uses it: check-install.sh [--torch] WHEEL_OR_ADDRESS
#
# That is with the system's Python, in a new virtual environment outside the checkout. With --torch,
# PyTorch and pyarrow are there first, and the demo runs too.
set -euo pipefail
torch=false
if [[ $1 == --torch ]]; then
  torch=true
  shift
fi
source=$1
[[ ! -e $source ]] || source=$(realpath "$source")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export PATH=$work/venv/bin:/usr/bin:/bin HEADRACE_CACHE_DIR=$work/cache
unset CONDA_PREFIX PYTHONPATH

python3 -m venv venv
if $torch; then pip install --quiet torch pyarrow; fi
pip install --quiet "$source"

package=$(python -c 'import headrace; print(headrace.__path__[0])')
ls "$package/py.typed" "$package/_native.pyi" >/dev/null
if [[ $source == *.whl ]] && ldd "$package"/_native*.so "$package/bin/headrace" |
  grep -E 'not found|(jpeg|png|webp|tiff|gif|hwy|fmt|crypto|curl|pugixml|simdjson).* => /(usr/)?lib'; then
  echo "the wheel does not carry those libraries" >&2
  exit 1
fi
if grep -ls JBIG-KIT "$package".libs/libjbig*; then
  echo "the wheel carries JBIG-KIT, which is under the GPL" >&2
  exit 1
fi

headrace --version
headrace generate table --data-dir table --num-rows 1000 --num-files 2
python -m headrace generate photos --data-dir photos --num-photos 4 --num-classes 2
cat >use.py <<'PYTHON'
import http.server
import importlib
import os
import sys
import threading

for name in sys.argv[1:]:
    importlib.import_module(name)
import pyarrow.parquet
import headrace as hr
from headrace import image

output = "torch" if "torch" in sys.argv else "numpy"
table = hr.Loader(hr.read_parquet("table"), batch_size=64, shuffle=True, output=output)
keys = pyarrow.parquet.read_table("table")["key"].to_pylist()
assert sorted(int(key) for batch in table for key in batch["key"]) == keys == list(range(1000))
with open("rows.jsonl", "w", encoding="cp1252") as file:
    file.write('{"text": "caf\u00e9", "meta": {"x": [Infinity, 123456789012345678901]}}\n')
row = hr.read_json("rows.jsonl", encoding="cp1252")[0]
assert row == {"text": "caf\u00e9", "meta": {"x": [float("inf"), "123456789012345678901"]}}
with http.server.ThreadingHTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler) as web:
    threading.Thread(target=web.serve_forever, daemon=True).start()
    os.environ["no_proxy"] = "127.0.0.1"
    assert hr.read_json(f"http://127.0.0.1:{web.server_port}/rows.jsonl", encoding="cp1252")[0] == row
    web.shutdown()
photos = hr.read_images("photos").decode_image("image", image.RandomResizedCrop(32))
assert next(iter(hr.Loader(photos, batch_size=4, output=output)))["image"].shape == (4, 3, 32, 32)
PYTHON
python use.py headrace pyarrow
python use.py pyarrow headrace
if $torch; then
  python use.py headrace pyarrow torch
  python use.py torch pyarrow headrace
  headrace demo
fi
echo "$1 installs and works"
