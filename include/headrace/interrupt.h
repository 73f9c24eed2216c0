#pragma once

#include <functional>

namespace headrace {

/// Makes long calls on this thread interruptible. While the scope lives, they call `check` many
/// times a second, and whatever it throws ends the call. Scopes nest.
class InterruptScope {
 public:
  explicit InterruptScope(std::function<void()> check);
  ~InterruptScope();
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;

  /// Runs the checks of all scopes that live on this thread, the innermost first.
  static void check_all();

 private:
  std::function<void()> check_;
  const InterruptScope* outer_;
};

}  // namespace headrace
