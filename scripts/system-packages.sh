#!/usr/bin/env bash
# Fails, with the command that mends it, unless the system has what a build without conda needs.
set -euo pipefail

has_header() {
  echo "#include <$1>" | "${CXX:-g++}" -std=c++20 -x c++ -E - >/dev/null 2>&1
}

has() {
  case $1 in
    g++) command -v "${CXX:-g++}" ;;
    pkg-config) command -v pkg-config ;;
    python3-dev) python3 -c 'import os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")' ;;
    python3-venv) python3 -c 'import ensurepip, venv' ;;
    libbenchmark-dev) has_header benchmark/benchmark.h ;;
    libcli11-dev) has_header CLI/Version.hpp ;;
    libdeflate-dev) has_header libdeflate.h ;;
    libdlpack-dev) has_header dlpack/dlpack.h ;;
    libfmt-dev) has_header fmt/core.h ;;
    libgif-dev) has_header gif_lib.h ;;
    libgmock-dev) has_header gmock/gmock.h ;;
    libgtest-dev) has_header gtest/gtest.h ;;
    libhwy-dev) has_header hwy/base.h ;;
    libjpeg-dev) has_header jpeglib.h ;;
    libpng-dev) has_header png.h ;;
    libsimdjson-dev) has_header simdjson.h ;;
    libssl-dev) has_header openssl/evp.h ;;
    libtiff-dev) has_header tiffio.h ;;
    libwebp-dev) has_header webp/demux.h ;;
    libxxhash-dev) has_header xxhash.h ;;
    libzstd-dev) has_header zstd.h ;;
    nlohmann-json3-dev) has_header nlohmann/json_fwd.hpp ;;
    *) false ;;
  esac >/dev/null 2>&1
}

missing=()
for package in $(<"${0%/*}/debian-packages.txt") $(<"${0%/*}/debian-test-packages.txt"); do
  has "$package" || missing+=("$package")
done
if ((${#missing[@]})); then
  printf '%s\n' "Without micromamba, mamba or conda, the build needs packages that this system lacks." \
    "On Debian or Ubuntu: sudo apt-get install ${missing[*]}" \
    "Or install micromamba, which is one file and needs no root." >&2
  exit 1
fi
