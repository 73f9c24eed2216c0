#pragma once

namespace headrace::storage {

/// Hold one around every call into Arrow's S3 client, whose locks survive neither a fork nor the
/// process's exit. A fork or an exit waits for the guards that exist, and blocks new ones. Guards
/// must not nest.
class S3CallGuard {
 public:
  /// Throws StateError once the process is exiting, and in a child that was forked during a guarded
  /// call.
  S3CallGuard();
  ~S3CallGuard();
  S3CallGuard(const S3CallGuard&) = delete;
  S3CallGuard& operator=(const S3CallGuard&) = delete;

  /// Whether the process is exiting, and waits for the guards to end.
  static bool closing();

  /// Registers `finalise` to run at exit, after the last guard has ended. Only the first call
  /// counts. A forked child calls `_exit` at that point instead, because the threads that it would
  /// wait for stayed with its parent.
  static void at_exit(void (*finalise)());
};

}  // namespace headrace::storage
