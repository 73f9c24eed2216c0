file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(headrace_cli ${sources})
set_target_properties(headrace_cli PROPERTIES OUTPUT_NAME headrace)
target_include_directories(headrace_cli PRIVATE .)
target_compile_definitions(headrace_cli PRIVATE HEADRACE_VERSION="${PROJECT_VERSION}")
# These files include CLI11, which is slow to optimise, and they only read flags.
set_source_files_properties(bench.cpp generate.cpp main.cpp PROPERTIES COMPILE_OPTIONS -O0)
target_link_libraries(headrace_cli PRIVATE headrace::headrace deps::cli11 fmt::fmt
                                           nlohmann_json::nlohmann_json Threads::Threads)

if(SKBUILD)
  headrace_install_in_package(headrace_cli headrace/bin)
endif()
