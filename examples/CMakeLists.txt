add_executable(column_means column_means.cpp)
target_link_libraries(column_means PRIVATE headrace::headrace)

# libtorch/ is a project of its own, which a test builds. This target only shows it to clang-tidy.
find_path(TORCH_API_DIR torch/torch.h PATH_SUFFIXES torch/csrc/api/include)
if(TORCH_API_DIR)
  add_library(libtorch_example OBJECT EXCLUDE_FROM_ALL libtorch/train_and_tune.cpp)
  target_include_directories(libtorch_example SYSTEM PRIVATE ${TORCH_API_DIR})
  target_link_libraries(libtorch_example PRIVATE headrace::headrace deps::dlpack)
endif()
