#pragma once

#include <functional>

namespace headrace {

/// Makes long calls on this thread interruptible. While the scope lives, they call `check` many
/// times a second, and whatever it throws ends the call. The innermost scope applies.
class InterruptScope {
 public:
  explicit InterruptScope(std::function<void()> check);
  ~InterruptScope();
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;

 private:
  std::function<void()> check_;
  const std::function<void()>* outer_;
};

}  // namespace headrace
