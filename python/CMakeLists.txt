execute_process(
  COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS binding/*.cpp)
nanobind_add_module(_native NB_STATIC NB_SUPPRESS_WARNINGS NOSTRIP ${sources})
set_target_properties(nanobind-static PROPERTIES UNITY_BUILD OFF)
target_compile_definitions(_native PRIVATE HEADRACE_VERSION="${PROJECT_VERSION}")
target_link_libraries(_native PRIVATE headrace::headrace deps::dlpack nlohmann_json::nlohmann_json)

if(SKBUILD)
  headrace_install_in_package(_native headrace)
  file(GLOB notice ${nanobind_ROOT}/../../nanobind-*.dist-info/licenses/LICENSE)
  install(FILES ${notice} DESTINATION ${SKBUILD_METADATA_DIR}/licenses/nanobind)
  # nanobind compiles this library in, and has its notice only at the top of its headers.
  install(FILES ${nanobind_ROOT}/../ext/robin_map/include/tsl/robin_map.h
          DESTINATION ${SKBUILD_METADATA_DIR}/licenses/robin_map)
else()
  set(HEADRACE_MODULE_DIR ${CMAKE_CURRENT_SOURCE_DIR}/headrace CACHE PATH "Where the module goes")
  set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${HEADRACE_MODULE_DIR})
endif()
