#include "headrace/warning.h"

#include <atomic>
#include <cstdio>

namespace headrace {
namespace {

void print_warning(const std::string& message) {
  std::fprintf(stderr, "headrace: warning: %s\n", message.c_str());
}

std::atomic<WarningHandler> current_handler = print_warning;

}  // namespace

WarningHandler set_warning_handler(WarningHandler handler) {
  return current_handler.exchange(handler);
}

void warn(const std::string& message) {
  current_handler.load()(message);
}

}  // namespace headrace
