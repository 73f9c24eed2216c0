# A project of its own, as a user's would be. See docs/cpp.md.
cmake_minimum_required(VERSION 3.25)
project(headrace_libtorch_example LANGUAGES CXX)

find_package(headrace REQUIRED)
find_package(Torch REQUIRED)

add_executable(train_and_tune train_and_tune.cpp)
target_link_libraries(train_and_tune PRIVATE headrace::headrace torch)
