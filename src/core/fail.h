#pragma once

#include <fmt/format.h>

#include <utility>

#include "headrace/error.h"

namespace headrace::inline core {

/// Throws an `E` with a formatted message.
template <typename E, typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw E(fmt::format(message, std::forward<Args>(args)...));
}

}  // namespace headrace::inline core
