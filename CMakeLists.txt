cmake_minimum_required(VERSION 3.25)
project(headrace VERSION 0.1.0 LANGUAGES NONE)

# A missing compiler is reported with the missing libraries, in cmake/dependencies.cmake.
include(CheckLanguage)
check_language(CXX)
if(CMAKE_CXX_COMPILER)
  enable_language(CXX)
else()
  unset(CMAKE_CXX_COMPILER CACHE)
endif()

option(HEADRACE_TESTS "Build the C++ tests, examples and benchmark programs" OFF)
option(HEADRACE_PYTHON "Build the Python binding" ON)
option(HEADRACE_WERROR "Treat compiler warnings as errors" OFF)
set(HEADRACE_SANITIZE "" CACHE STRING "Sanitizers, as -fsanitize= takes them")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Small files compile, and are linted, several times sooner in batches. So a name in an anonymous
# namespace must be unique within its target.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
if(HEADRACE_WERROR)
  add_compile_options(-Werror)
endif()

if(HEADRACE_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -g1 -D_GLIBCXX_ASSERTIONS -fno-sanitize-recover=all")
  add_compile_options(-fsanitize=${HEADRACE_SANITIZE})
  add_link_options(-fsanitize=${HEADRACE_SANITIZE})
endif()

include(cmake/dependencies.cmake)
include(cmake/layer.cmake)

headrace_layer(core USES fmt::fmt Threads::Threads BUILT_ON deps::xxhash deps::dlpack)
headrace_layer(order USES headrace_core BUILT_ON nlohmann_json::nlohmann_json)
headrace_layer(storage USES headrace_core
  BUILT_ON deps::arrow PkgConfig::curl OpenSSL::SSL pugixml::pugixml nlohmann_json::nlohmann_json)
headrace_layer(image USES headrace_core
  BUILT_ON JPEG::JPEG PNG::PNG PkgConfig::webp PkgConfig::tiff GIF::GIF PkgConfig::deflate
    PkgConfig::hwy)
headrace_layer(formats USES headrace_storage
  BUILT_ON deps::parquet deps::xxhash nlohmann_json::nlohmann_json OpenSSL::Crypto
    simdjson::simdjson Iconv::Iconv PkgConfig::deflate PkgConfig::hwy PkgConfig::zstd)
headrace_layer(generate USES headrace_formats headrace_image BUILT_ON deps::parquet)
headrace_layer(dataset USES headrace_formats headrace_image headrace_order
  nlohmann_json::nlohmann_json BUILT_ON PkgConfig::hwy deps::xxhash)
headrace_layer(shuffle USES headrace_dataset)
headrace_layer(loader USES headrace_shuffle)
headrace_layer(preview USES headrace_dataset)
headrace_layer(train USES headrace_order headrace_storage
  BUILT_ON nlohmann_json::nlohmann_json PkgConfig::deflate ${CMAKE_DL_LIBS})
headrace_layer(tune USES headrace_train BUILT_ON nlohmann_json::nlohmann_json)
headrace_layer(predict USES headrace_dataset headrace_train)
headrace_layer(report USES headrace_train BUILT_ON nlohmann_json::nlohmann_json)

# Only some CPUs can fuse a product and a sum, and pixels must not depend on the CPU.
target_compile_options(headrace_image PRIVATE -ffp-contract=off)

# An image step is one header in src/image/steps. This generated header includes them all.
file(GLOB image_steps CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src
  ${PROJECT_SOURCE_DIR}/src/image/steps/*.h)
list(TRANSFORM image_steps REPLACE ".+" "#include \"\\0\"\n")
list(JOIN image_steps "" image_steps)
file(CONFIGURE OUTPUT layers/image/image_steps.h CONTENT "${image_steps}")

# Highway includes its files again for each target, and the rest are inner loops, whose inlining
# should not depend on their neighbours.
set_source_files_properties(
  src/core/column/convert.cpp
  src/core/column/take.cpp
  src/dataset/transforms/interleave.cpp
  src/dataset/records/narrow_codec.cpp
  src/dataset/records/narrow_packer.cpp
  src/dataset/records/record_layout.cpp
  src/formats/io/snappy.cpp
  src/formats/parquet/decode/bit_unpacking.cpp
  src/formats/parquet/decode/rle_decoder.cpp
  src/formats/text/csv.cpp
  src/formats/text/record_splitter.cpp
  src/image/kernel/color.cpp
  src/image/kernel/filter.cpp
  src/image/kernel/format.cpp
  src/image/kernel/kernel.cpp
  src/image/kernel/warp.cpp
  src/order/permutation.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The library as its users see it: the public headers alone.
add_library(headrace INTERFACE)
add_library(headrace::headrace ALIAS headrace)
target_compile_features(headrace INTERFACE cxx_std_20)
target_include_directories(headrace INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_link_libraries(headrace INTERFACE
  $<LINK_ONLY:headrace_loader> $<LINK_ONLY:headrace_tune> $<LINK_ONLY:headrace_report>
  $<LINK_ONLY:headrace_generate> $<LINK_ONLY:headrace_preview> $<LINK_ONLY:headrace_predict>)

add_subdirectory(src/cli)
if(NOT SKBUILD)
  include(cmake/package.cmake)
endif()
if(HEADRACE_PYTHON)
  add_subdirectory(python)
endif()
if(HEADRACE_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
  add_subdirectory(examples)
  add_subdirectory(bench)
endif()
