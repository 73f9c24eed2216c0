#pragma once

namespace headrace::cli {

/// From now on SIGINT and SIGTERM only make `check_stop_signal` throw, so that a command can clean
/// up. A second one ends the program at once.
void defer_stop_signals();

/// Any thread may call it.
void check_stop_signal();

/// Ends the program by the deferred signal, if one came, so that a calling script stops too.
void raise_stop_signal();

}  // namespace headrace::cli
