# Builds and tests the manylinux wheels. For a tag such as v0.1.0, it attaches them to a draft release.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - { python: "3.10", pyarrow: 21 22 23 24 25 }
          - { python: "3.11", pyarrow: 21 25 }
          - { python: "3.12", pyarrow: 21 25 }
          - { python: "3.13", pyarrow: 21 25 26 27 }
    env:
      PYTHON_VERSION: ${{ matrix.python }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: mamba-org/setup-micromamba@v2
      - name: Build
        run: scripts/build-wheel.sh dist
      - name: Test beside each pyarrow
        run: scripts/check-install.sh dist/*.whl ${{ matrix.pyarrow }}
      - name: Test with the oldest PyTorch
        if: matrix.python == '3.10'
        run: scripts/check-oldest.sh dist/*.whl
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.python }}
          path: dist/*.whl
          if-no-files-found: error

  release:
    if: github.ref_type == 'tag'
    needs: wheel
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - name: Attach the wheels, whose version must be the tag's
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: >-
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes
          dist/headrace-"${GITHUB_REF_NAME#v}"-*.whl
