#include "train/run/restarts.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>

namespace headrace::train {
namespace {

std::string restart_name(int64_t number) {
  return fmt::format("restarts/{:06}", number);
}

/// Returns zero if there has been no restart.
int64_t last_restart(const RunFolder& storage) {
  int32_t last = 0;
  for (const std::string& name : storage.entries("restarts")) {
    int32_t number = 0;
    std::from_chars(name.data(), name.data() + name.size(), number);
    if (restart_name(number) == "restarts/" + name) last = std::max(last, number);
  }
  return last;
}

bool holds_a_run(const RunFolder& storage) {
  constexpr std::array<std::string_view, 6> kParts = {"journal", "checkpoints",   "datasets",
                                                      "trials",  "metrics.jsonl", "tensorboard"};
  return std::ranges::any_of(kParts, [&](std::string_view part) { return storage.has(part); });
}

}  // namespace

std::string latest_run_in(const RunFolder& storage) {
  const int64_t last = last_restart(storage);
  return last == 0 ? storage.path() : storage.path_of(restart_name(last));
}

std::string next_run_in(const RunFolder& storage) {
  const int64_t last = last_restart(storage);
  if (last == 0 && !holds_a_run(storage)) return storage.path();
  return storage.path_of(restart_name(last + 1));
}

}  // namespace headrace::train
