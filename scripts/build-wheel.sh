#!/usr/bin/env bash
# Builds a manylinux wheel and prints its path: build-wheel.sh FOLDER [pip's arguments]
#
# It is for $PYTHON_VERSION, or else for the version of $PYTHON or python3. The compiler, the
# libraries and Python come from conda-forge, and are kept in build/wheel/.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
source "$checkout/scripts/conda.sh"
folder=$(realpath -m "$1")
version=${PYTHON_VERSION:-$("${PYTHON:-python3}" -c 'import sys; print(*sys.version_info[:2], sep=".")')}
work=$checkout/build/wheel
libraries=$work/libraries
python=$work/python-$version

rm -rf "$work/cmake" "$work/stages"
mkdir -p "$work/stages"
conda_packages "$python" "python=$version, pip"
conda_environment "$libraries" "$checkout/scripts/wheel-environment.yml"
export PATH=$python/bin:$libraries/bin:/usr/bin:/bin PIP_ROOT_USER_ACTION=ignore
unset CONDA_PREFIX PYTHONPATH CXXFLAGS CPPFLAGS PKG_CONFIG_PATH LD_LIBRARY_PATH
pip install --quiet auditwheel 'lief>=0.17' patchelf wheel
python "$checkout/scripts/portable_highway.py" "$libraries/lib/libhwy.so.1"

# The systems that the wheel is for lack the libstdc++ of C++20, and libgcc's conversions of 16-bit
# floats, so those are linked in.
flags=(-static-libstdc++ "-Wl,-rpath-link,$libraries/lib"
  -u__extendhf{s,d,x}f2 -u__trunc{s,d,x}fhf2 -lgcc)
cd "$work/stages"
# With ccache, a wheel for another Python compiles only the binding again.
CXX=$libraries/bin/x86_64-conda-linux-gnu-g++ LDFLAGS=${flags[*]} \
  CMAKE_PREFIX_PATH=$libraries CMAKE_CXX_COMPILER_LAUNCHER=ccache \
  pip wheel --quiet --no-deps --wheel-dir built --config-settings=build-dir="$work/cmake" \
  "${@:2}" "$checkout"
LD_LIBRARY_PATH=$libraries/lib auditwheel repair --plat manylinux_2_28_x86_64 --only-plat \
  --wheel-dir repaired built/*.whl 2>log || { cat log >&2; exit 1; }
wheel unpack --dest unpacked repaired/*.whl >/dev/null
python "$checkout/scripts/carried_libraries.py" "$libraries" unpacked/*
mkdir -p packed "$folder"
wheel pack --dest-dir packed unpacked/* >/dev/null
cp packed/*.whl "$folder"
echo "$folder/$(ls packed)"
