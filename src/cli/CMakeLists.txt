file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(headrace_cli ${sources})
set_target_properties(headrace_cli PROPERTIES OUTPUT_NAME headrace)
target_compile_definitions(headrace_cli PRIVATE HEADRACE_VERSION="${PROJECT_VERSION}")
# CLI11 is slow to optimise, and the work is all in the library.
target_compile_options(headrace_cli PRIVATE -O0)
target_link_libraries(headrace_cli PRIVATE headrace::headrace deps::cli11)

if(SKBUILD)
  set_target_properties(headrace_cli PROPERTIES INSTALL_RPATH $ORIGIN/../../pyarrow)
  install(TARGETS headrace_cli DESTINATION headrace/bin)
endif()
