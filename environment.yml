# The development environment that `make` creates in .venv/.
name: headrace
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  # Build
  - gxx_linux-64=15
  - cmake>=3.25
  - ninja
  - ccache
  - pkg-config
  - scikit-build-core
  - nanobind
  # Libraries
  - pyarrow=25
  - libjpeg-turbo
  - libpng
  - libwebp-base
  - libtiff>=4.5
  - giflib
  - libhwy
  - zlib
  - libdeflate
  - openssl
  - dlpack
  - fmt
  - xxhash
  - cli11
  - nlohmann_json
  - simdjson
  - libiconv
  - cloudpickle
  # Demo, tests and benchmarks
  - numpy
  - pytorch-cpu
  - torchvision
  - pillow
  - psutil
  - gtest
  - gmock
  - benchmark
  - pytest
  - pytest-timeout
  - minio-server
  - optuna
