add_custom_target(cpp_tests)

# One program per layer, from tests/cpp/<layer>. Further arguments are libraries that it needs.
function(headrace_test layer)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  add_executable(${layer}_test ${sources})
  target_include_directories(${layer}_test PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_options(${layer}_test PRIVATE -O1)
  target_link_libraries(${layer}_test PRIVATE headrace_${layer} GTest::gmock GTest::gtest_main ${ARGN})
  add_dependencies(cpp_tests ${layer}_test)
  add_test(NAME ${layer} COMMAND ${layer}_test --gtest_brief=1)
  set_tests_properties(${layer} PROPERTIES TIMEOUT 300
    ENVIRONMENT HEADRACE_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache)
endfunction()

headrace_test(core deps::dlpack)
headrace_test(order)
headrace_test(storage deps::arrow)
headrace_test(image headrace_generate JPEG::JPEG PNG::PNG PkgConfig::webp PkgConfig::hwy)
target_compile_definitions(image_test PRIVATE
  IMAGE_SEEDS="${CMAKE_CURRENT_SOURCE_DIR}/fuzz/inputs/image")
headrace_test(formats deps::parquet PkgConfig::hwy)
headrace_test(generate)
headrace_test(dataset PkgConfig::hwy)
headrace_test(shuffle)
headrace_test(loader headrace_generate)
headrace_test(train)
headrace_test(tune)

# The parsers' harnesses, for libFuzzer and for the test that replays its inputs.
add_library(headrace_fuzz STATIC fuzz/parsers.cpp fuzz/decoders.cpp fuzz/nested_levels.cpp
                                 fuzz/column_chunk.cpp fuzz/footer_parts.cpp fuzz/images.cpp
                                 fuzz/text.cpp)
target_include_directories(headrace_fuzz PUBLIC . ${PROJECT_SOURCE_DIR}/include)
target_compile_options(headrace_fuzz PRIVATE -O1)
target_link_libraries(headrace_fuzz PRIVATE headrace_formats headrace_image headrace_report
                                            nlohmann_json::nlohmann_json deps::parquet)
headrace_test(fuzz)
set_property(TARGET fuzz_test PROPERTY SOURCES fuzz/replay_test.cpp)
target_compile_definitions(fuzz_test PRIVATE INPUTS="${CMAKE_CURRENT_SOURCE_DIR}/fuzz/inputs")
add_library(fuzzer_entry OBJECT fuzz/entry.cpp)
target_link_libraries(fuzzer_entry PUBLIC headrace_fuzz)
if(HEADRACE_SANITIZE MATCHES fuzzer)
  add_executable(fuzzer)
  target_link_libraries(fuzzer PRIVATE fuzzer_entry)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
