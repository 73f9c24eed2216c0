#pragma once

#include <functional>
#include <optional>
#include <type_traits>

namespace headrace::python {

/// Queues the library's warnings, which come from any thread, for `long_call` to raise.
void collect_warnings();

void run_without_gil(const std::function<void()>& call);

/// Runs `call` without the GIL, but open to Ctrl-C. Then raises the queued warnings in Python.
template <typename Call>
auto long_call(const Call& call) {
  std::optional<std::invoke_result_t<Call>> result;
  run_without_gil([&] { result.emplace(call()); });
  return std::move(*result);
}

/// Runs `call` without the GIL. Unlike `long_call`, it handles no signals and raises no warnings.
void run_quietly(const std::function<void()>& call);

/// Takes the GIL back for `call`, from within one of the calls above on the same thread.
void with_gil(const std::function<void()>& call);

template <typename Call>
auto quiet_call(const Call& call) {
  std::optional<std::invoke_result_t<Call>> result;
  run_quietly([&] { result.emplace(call()); });
  return std::move(*result);
}

}  // namespace headrace::python
