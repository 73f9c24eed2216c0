# Bare programs that show how fast the machine can do one part of a loader's work.
add_executable(bare_gather bare_gather.cpp)
target_link_libraries(bare_gather PRIVATE Threads::Threads)

add_executable(token_gather token_gather.cpp)
target_link_libraries(token_gather PRIVATE Threads::Threads)

add_executable(jpeg_crop_decode jpeg_crop_decode.cpp)
target_link_libraries(jpeg_crop_decode PRIVATE headrace_image JPEG::JPEG)

add_executable(coordinator_events coordinator_events.cpp)
target_link_libraries(coordinator_events PRIVATE headrace_train)

# The S3 that the benchmark reads from.
add_executable(s3_endpoint s3_endpoint.cpp)
target_link_libraries(s3_endpoint PRIVATE OpenSSL::SSL Threads::Threads)

add_executable(kernels kernels.cpp)
target_link_libraries(kernels PRIVATE headrace_generate headrace_shuffle benchmark::benchmark_main)
