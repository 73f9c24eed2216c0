# Finds the libraries, from conda-forge or from the system, under the same target names.
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(simdjson REQUIRED)
find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto SSL)
# From 7.87 on, a request can be dropped without waiting for the look-up of its host.
pkg_check_modules(curl REQUIRED IMPORTED_TARGET libcurl>=7.87)
find_package(pugixml REQUIRED)
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_package(GIF 5.1 REQUIRED)
# From 4.5 on, each open file has its own error handlers.
pkg_check_modules(tiff REQUIRED IMPORTED_TARGET libtiff-4>=4.5)
pkg_check_modules(webp REQUIRED IMPORTED_TARGET libwebp libwebpdemux)
pkg_check_modules(hwy REQUIRED IMPORTED_TARGET libhwy)
pkg_check_modules(deflate REQUIRED IMPORTED_TARGET libdeflate)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)

# A conda environment has GNU's iconv, whose header hides that of the C library.
find_library(iconv_LIBRARY iconv)
if(iconv_LIBRARY)
  set(Iconv_IS_BUILT_IN FALSE)
endif()
find_package(Iconv REQUIRED)

function(headrace_header_library name header)
  find_path(${name}_INCLUDE_DIR ${header} REQUIRED)
  add_library(deps::${name} INTERFACE IMPORTED)
  target_include_directories(deps::${name} INTERFACE ${${name}_INCLUDE_DIR})
endfunction()
headrace_header_library(xxhash xxhash.h)
headrace_header_library(dlpack dlpack/dlpack.h)

# A process must hold one Arrow: pyarrow's. A pyarrow wheel carries the libraries inside its
# package; conda-forge's pyarrow uses the environment's, which have a CMake package.
if(HEADRACE_PYTHON)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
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
if(wheel_arrow)
  target_include_directories(deps::arrow INTERFACE ${pyarrow_folder}/include)
  target_link_libraries(deps::arrow INTERFACE ${wheel_arrow})
  target_link_libraries(deps::parquet INTERFACE ${wheel_parquet} deps::arrow)
else()
  find_package(Arrow REQUIRED)
  find_package(Parquet REQUIRED)
  target_link_libraries(deps::arrow INTERFACE Arrow::arrow_shared)
  target_link_libraries(deps::parquet INTERFACE Parquet::parquet_shared deps::arrow)
endif()
