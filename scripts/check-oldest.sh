#!/usr/bin/env bash
# Tests a wheel for Python 3.10 with the oldest PyTorch, NumPy and pyarrow that the package declares:
# check-oldest.sh WHEEL [pytest's arguments]
#
# The environment is kept in build/oldest/.
set -euo pipefail
wheel=$(realpath "$1")
shift
cd "$(dirname "$0")/.."
source scripts/conda.sh
conda_environment "$PWD/build/oldest" scripts/oldest-environment.yml
export PATH=$PWD/build/oldest/bin:/usr/bin:/bin PIP_ROOT_USER_ACTION=ignore
unset CONDA_PREFIX PYTHONPATH

pip install --quiet --group oldest
pip uninstall --quiet --yes headrace
pip install --quiet --group oldest "${wheel}[torch,optuna,preview]"
(($#)) || set -- tests/python/{loader,tune} tests/python/fit/test_fit_{exact,recovery}.py
pytest -p no:cacheprovider "$@"
