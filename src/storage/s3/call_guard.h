#pragma once

namespace headrace::storage {

/// Held around every use of Arrow's S3, whose locks survive neither a fork nor the exit: both wait
/// for the turns under way, and hold new ones back. Turns do not nest.
class S3CallGuard {
 public:
  /// Throws StateError once the process is exiting, and in a child that was forked amid a turn.
  S3CallGuard();
  ~S3CallGuard();
  S3CallGuard(const S3CallGuard&) = delete;
  S3CallGuard& operator=(const S3CallGuard&) = delete;

  /// Whether the exit is waiting for this turn.
  static bool closing();

  /// Has `finalise` run at exit, after the last turn. Only the first call counts. A forked child
  /// leaves at that point instead, as what it would wait for stayed with its parent.
  static void at_exit(void (*finalise)());
};

}  // namespace headrace::storage
