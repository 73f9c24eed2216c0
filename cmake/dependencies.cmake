# Finds the libraries, from conda-forge or from the system, under the same target names.
include(${CMAKE_CURRENT_LIST_DIR}/system_packages.cmake)

headrace_need(pkg-config PACKAGE PkgConfig)
headrace_need(libfmt-dev PACKAGE fmt)
headrace_need(nlohmann-json3-dev PACKAGE nlohmann_json)
headrace_need(libsimdjson-dev PACKAGE simdjson)
headrace_need(libssl-dev PACKAGE OpenSSL 3 COMPONENTS Crypto SSL)
headrace_need(libpugixml-dev PACKAGE pugixml)
headrace_need(libjpeg-dev PACKAGE JPEG)
headrace_need(libpng-dev PACKAGE PNG)
headrace_need(libgif-dev PACKAGE GIF 5.1)
# From 7.87 on, a request can be dropped without waiting for the look-up of its host.
headrace_need(libcurl4-openssl-dev MODULES curl libcurl>=7.87)
# From 4.5 on, each open file has its own error handlers.
headrace_need(libtiff-dev MODULES tiff libtiff-4>=4.5)
headrace_need(libwebp-dev MODULES webp libwebp libwebpdemux)
headrace_need(libhwy-dev MODULES hwy libhwy)
headrace_need(libdeflate-dev MODULES deflate libdeflate)
headrace_need(libzstd-dev MODULES zstd libzstd)
headrace_need(libxxhash-dev HEADER xxhash xxhash.h)
headrace_need(libdlpack-dev HEADER dlpack dlpack/dlpack.h)
# A project that uses the installed library also includes this file, and builds no program of ours.
if(PROJECT_NAME STREQUAL headrace)
  headrace_need(libcli11-dev HEADER cli11 CLI/CLI.hpp)
endif()
if(HEADRACE_PYTHON)
  headrace_need(python3-dev PACKAGE Python 3.10 COMPONENTS Interpreter Development.Module)
endif()
if(HEADRACE_TESTS)
  headrace_need("libgtest-dev;libgmock-dev" PACKAGE GTest)
  headrace_need(libbenchmark-dev PACKAGE benchmark)
endif()
headrace_report_missing()

find_package(Threads REQUIRED)

# A conda environment has GNU's iconv, whose header hides that of the C library.
find_library(iconv_LIBRARY iconv)
if(iconv_LIBRARY)
  set(Iconv_IS_BUILT_IN FALSE)
endif()
find_package(Iconv REQUIRED)

# In a checkout, Arrow is pyarrow's. A pyarrow wheel carries the libraries inside its package;
# conda-forge's pyarrow uses the environment's, which have a CMake package.
if(HEADRACE_PYTHON)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c "import pyarrow; print(pyarrow.__path__[0], end='')"
    OUTPUT_VARIABLE pyarrow_folder COMMAND_ERROR_IS_FATAL ANY)
endif()
if(pyarrow_folder)
  file(GLOB wheel_arrow ${pyarrow_folder}/libarrow.so.*)
  file(GLOB wheel_parquet ${pyarrow_folder}/libparquet.so.*)
endif()

add_library(deps::arrow INTERFACE IMPORTED)
add_library(deps::parquet INTERFACE IMPORTED)
if(SKBUILD AND PROJECT_NAME STREQUAL headrace)
  include(${CMAKE_CURRENT_LIST_DIR}/private_arrow.cmake)
elseif(wheel_arrow)
  target_include_directories(deps::arrow INTERFACE ${pyarrow_folder}/include)
  target_link_libraries(deps::arrow INTERFACE ${wheel_arrow})
  target_link_libraries(deps::parquet INTERFACE ${wheel_parquet} deps::arrow)
else()
  find_package(Arrow REQUIRED)
  find_package(Parquet REQUIRED)
  target_link_libraries(deps::arrow INTERFACE Arrow::arrow_shared)
  target_link_libraries(deps::parquet INTERFACE Parquet::parquet_shared deps::arrow)
endif()
