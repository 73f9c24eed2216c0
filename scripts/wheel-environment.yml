# The compiler and libraries of build-wheel.sh. None of them needs more than manylinux_2_28 allows,
# which is also what pyarrow's and PyTorch's wheels need.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx_impl_linux-64=15
  - sysroot_linux-64=2.28
  - ccache
  - pkg-config
  - cli11
  - dlpack
  - fmt
  - giflib
  - libdeflate
  - libhwy
  - libjpeg-turbo
  - libpng
  - libtiff
  - libwebp-base
  - nlohmann_json
  - openssl=3
  - pugixml
  - simdjson
  - xxhash
  - zlib
  - zstd
  # libcurl 8.21 insists on the file of certificates that it was built with. Later ones link ICU,
  # which needs a newer libstdc++, as do later builds of Lerc.
  - libcurl=8.20
  - lerc=4.0.0=h27087fc_0
