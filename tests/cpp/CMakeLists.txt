find_package(GTest REQUIRED)

# One program per layer, from tests/cpp/<layer>. Further arguments are libraries that it needs.
function(headrace_test layer)
  file(GLOB sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  add_executable(${layer}_test ${sources})
  target_include_directories(${layer}_test PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_options(${layer}_test PRIVATE -O1)
  target_link_libraries(${layer}_test PRIVATE headrace_${layer} GTest::gmock GTest::gtest_main ${ARGN})
  add_test(NAME ${layer} COMMAND ${layer}_test --gtest_brief=1)
  set_tests_properties(${layer} PROPERTIES TIMEOUT 300
    ENVIRONMENT HEADRACE_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache)
endfunction()

headrace_test(core deps::dlpack)
headrace_test(order)
headrace_test(storage)
headrace_test(image JPEG::JPEG PNG::PNG PkgConfig::webp PkgConfig::hwy)
headrace_test(formats deps::arrow)
headrace_test(shuffle PkgConfig::hwy)
headrace_test(loader)
headrace_test(train)
headrace_test(tune)
