#!/usr/bin/env bash
# Creates .venv/ from environment.yml, or brings it up to date. Does nothing when it is.
set -euo pipefail
cd -P "$(dirname "$0")/.."
prefix=$PWD/.venv

fail() {
  printf '%s\n' "$@" >&2
  exit 1
}

# Packages have their own place written into them.
if [[ -f $prefix/.prefix && $(<"$prefix/.prefix") != "$prefix" ]]; then
  fail ".venv/ was made at $(<"$prefix/.prefix") and does not work anywhere else." \
    "Run 'make clean && rm -rf .venv', and try again."
fi
if cmp -s environment.yml "$prefix/.environment.yml"; then
  exit 0
fi
if [[ -f $prefix/pyvenv.cfg ]]; then
  fail ".venv/ is a plain virtual environment, and make needs that name for its own." \
    "Rename or remove it, and try again."
fi
if [[ $(uname -sm) != "Linux x86_64" ]]; then
  fail "environment.yml is for Linux on x86-64. On $(uname -sm), try 'pip install .' instead."
fi

# Shell integration makes these tools functions, which leave their program's path in a variable.
tool=$(type -P micromamba mamba "${MAMBA_EXE:-}" conda "${CONDA_EXE:-}" | sed -n 1p) || true
if [[ -z $tool ]]; then
  fail "Headrace's set-up needs micromamba, mamba or conda, and none is on the PATH." \
    "micromamba is one file and needs no root:" \
    "https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
fi

# The three tools share these two commands, but not a flag that answers their questions.
export CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true
if [[ -d $prefix/conda-meta ]]; then action=update; else action=create; fi
echo "Setting up .venv/ from environment.yml with ${tool##*/}"
"$tool" env "$action" --quiet --prefix "$prefix" --file environment.yml

echo "$prefix" >"$prefix/.prefix"
cp environment.yml "$prefix/.environment.yml"
