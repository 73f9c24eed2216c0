#pragma once

#include <string>

// Both return the lines to print.
namespace headrace::cli {

std::string cache_listing();
std::string clear_cache_and_report();

}  // namespace headrace::cli
