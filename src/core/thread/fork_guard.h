#pragma once

namespace headrace::inline core {

/// Tells an object that it has been copied into a forked child, where its threads are gone and its
/// locks may be held for ever.
class ForkGuard {
 public:
  ForkGuard();
  [[nodiscard]] bool forked() const;

 private:
  int generation_;
};

}  // namespace headrace::inline core
