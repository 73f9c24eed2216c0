# shellcheck shell=bash
# Functions for the scripts that use micromamba, mamba or conda.

# Prints the path of one of them, or nothing. Shell integration makes these tools functions, which
# leave their program's path in a variable.
conda_tool() {
  type -P micromamba mamba "${MAMBA_EXE:-}" conda "${CONDA_EXE:-}" | sed -n 1p || true
}

# Creates an environment, or brings it up to date: conda_environment PREFIX FILE
conda_environment() {
  local tool action=create
  tool=$(conda_tool)
  if [[ -z $tool ]]; then
    echo "${0##*/} needs micromamba, mamba or conda. micromamba is one file, and needs no root." >&2
    return 1
  fi
  [[ ! -d $1/conda-meta ]] || action=update
  # The three tools share these two commands, but not a flag that answers their questions.
  CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true "$tool" env "$action" --quiet --prefix "$1" --file "$2" >&2
}

# The same for a list of conda-forge's packages: conda_packages PREFIX 'python=3.10, pip'
conda_packages() {
  mkdir -p "${1%/*}"
  echo "{channels: [conda-forge, nodefaults], dependencies: [$2]}" >"$1.yml"
  conda_environment "$1" "$1.yml"
}
