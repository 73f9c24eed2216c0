#pragma once

namespace headrace::storage {

/// Hold one around every call into libcurl, OpenSSL or Arrow's clients, whose locks survive neither
/// a fork nor the process's exit. A fork or an exit waits for the guards that exist, and blocks new
/// ones. Guards must not nest.
class CallGuard {
 public:
  /// Throws StateError once the process is exiting, and in a child that was forked during a guarded
  /// call.
  CallGuard();
  ~CallGuard();
  CallGuard(const CallGuard&) = delete;
  CallGuard& operator=(const CallGuard&) = delete;

  /// Makes the process's exit wait for the guards. Exit handlers run in reverse order, so call this
  /// once for each library, after it has made its statics.
  static void close_at_exit();

  /// Also has `finalise` run then. A forked child calls `_exit` at that point instead, because the
  /// threads that it would wait for stayed with its parent.
  static void finalise_at_exit(void (*finalise)());
};

/// Destroys what a library owns under a guard. If there can be no guard, it is leaked.
struct GuardedDelete {
  template <typename T>
  void operator()(T* object) const {
    try {
      const CallGuard guard;
      delete object;
    } catch (...) {  // NOLINT(bugprone-empty-catch)
    }
  }
};

}  // namespace headrace::storage
