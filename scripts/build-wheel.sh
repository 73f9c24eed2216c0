#!/usr/bin/env bash
# Builds a wheel that carries its image libraries and libcurl: build-wheel.sh FOLDER [pip's arguments]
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
pip install --quiet auditwheel patchelf wheel
pip wheel --quiet --no-deps --wheel-dir "$work" "${@:2}" "$checkout"

# Debian's libtiff links JBIG-KIT, which is under the GPL. Headrace refuses JBIG data, so the wheel
# gets a library in its place that has only the names.
mkdir "$work/jbig"
nm -D --undefined-only "$(c++ -print-file-name=libtiff.so)" |
  sed -n 's/.* \(jbg_\w*\)$/void \1(void) { __builtin_trap(); }/p' |
  c++ -x c -shared -fPIC -Wl,-soname,libjbig.so.0 -o "$work/jbig/libjbig.so.0" -
LD_LIBRARY_PATH=$work/jbig auditwheel repair --exclude 'libarrow.so.*' --exclude 'libparquet.so.*' \
  --wheel-dir "$work/out" "$work"/headrace-*.whl 2>"$work/log" || { cat "$work/log" >&2; exit 1; }

# Each library that the wheel carries gets its Debian package's licence notice. auditwheel has added
# a hash to the library's name.
wheel unpack --dest "$work/tree" "$work"/out/*.whl >/dev/null
tree=$(echo "$work"/tree/*)
notices=$(echo "$tree"/*.dist-info)/licenses
for library in "$tree"/headrace.libs/*; do
  name=$(basename "$library" | sed -E 's/-[0-9a-f]{8}\././')
  [[ $name != libjbig* ]] || continue
  package=$(dpkg-query --search "*/$name" 2>/dev/null | sed -n '1s/:.*//p') || true
  install -D -m 644 "/usr/share/doc/$package/copyright" "$notices/$package.txt" 2>/dev/null ||
    echo "found no licence notice for $name; add it before you pass the wheel on" >&2
done
wheel pack --dest-dir "$work/out" "$tree" >/dev/null

mkdir -p "$folder"
cp "$work"/out/*.whl "$folder"
echo "$folder/$(ls "$work/out")"
