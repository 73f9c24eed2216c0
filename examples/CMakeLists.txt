add_executable(column_means column_means.cpp)
target_link_libraries(column_means PRIVATE headrace::headrace)
