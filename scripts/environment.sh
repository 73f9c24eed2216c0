#!/usr/bin/env bash
# Creates .venv/, or brings it up to date: from environment.yml with a conda tool, or else as a plain
# virtual environment on the system's libraries. Does nothing when it is up to date.
set -euo pipefail
cd -P "$(dirname "$0")/.."
prefix=$PWD/.venv
source scripts/conda.sh

fail() {
  printf '%s\n' "$@" >&2
  exit 1
}

set_up_plain() {
  echo "Setting up .venv/ as a plain virtual environment"
  # Without Debian's python3-venv, this fails and leaves an environment that has no pip.
  [[ -x $prefix/bin/pip ]] || python3 -m venv "$prefix"
  "$prefix/bin/python" -m pip install --quiet 'pip>=25.1'
  "$prefix/bin/python" -m pip install --quiet --group plain
}

# Packages have their own place written into them.
if [[ -f $prefix/.prefix && $(<"$prefix/.prefix") != "$prefix" ]]; then
  fail ".venv/ was made at $(<"$prefix/.prefix") and does not work anywhere else." \
    "Run 'make clean && rm -rf .venv', and try again."
fi
if cmp -s environment.yml "$prefix/.environment.yml"; then
  exit 0
fi

tool=$(conda_tool)
if [[ -n $tool && ! -f $prefix/pyvenv.cfg && $(uname -sm) == "Linux x86_64" ]]; then
  echo "Setting up .venv/ from environment.yml with ${tool##*/}"
  conda_environment "$prefix" environment.yml
elif [[ -d $prefix/conda-meta ]]; then
  fail ".venv/ is a conda environment, and no micromamba, mamba or conda is there to update it." \
    "Put one on the PATH, or run 'make clean && rm -rf .venv'."
else
  set_up_plain
fi

echo "$prefix" >"$prefix/.prefix"
cp environment.yml "$prefix/.environment.yml"
