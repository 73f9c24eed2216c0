#!/usr/bin/env bash
# Installs Headrace as a user would, and uses it:
# check-install.sh [--torch] WHEEL_OR_ADDRESS [PYARROW...]
#
# That is in a new virtual environment of $PYTHON, or of python3, which has the first of the pyarrow
# versions already. tests/install then runs beside each of them. With --torch, PyTorch is installed
# too, and the demo runs.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
torch=false
if [[ $1 == --torch ]]; then
  torch=true
  shift
fi
source=$1
[[ ! -e $source ]] || source=$(realpath "$source")
shift
(($#)) || set -- 21 25
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"${PYTHON:-python3}" -m venv "$work/venv"
cd "$work"
export PATH=$work/venv/bin:/usr/bin:/bin PIP_DISABLE_PIP_VERSION_CHECK=1
unset CONDA_PREFIX PYTHONPATH

pip install --quiet --no-compile pytest pytest-timeout "pyarrow==$1.*"
before=$(pip freeze | grep ^pyarrow=)
pip install --quiet --no-compile "$source"
if [[ $(pip freeze | grep ^pyarrow=) != "$before" ]]; then
  echo "installing Headrace has replaced $before" >&2
  exit 1
fi

for version; do
  pip install --quiet --no-compile "pyarrow==$version.*"
  pip check >&2
  echo "Beside $(pip freeze | grep ^pyarrow=), on $(python --version):"
  pytest --quiet -p no:cacheprovider "$checkout/tests/install"
done

if $torch; then
  pip install --quiet torch
  HEADRACE_CACHE_DIR=$work/cache headrace demo
fi
