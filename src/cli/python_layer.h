#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace headrace::cli {

/// Hands this process to the `main` of a module of the Python package.
[[noreturn]] void become_python(const std::string& module,
                                const std::vector<std::string>& arguments);

/// A module of the Python package, running as a child. It reads its standard input, and answers on
/// descriptor 3, so that what it prints still reaches the user.
class PythonLayer {
 public:
  explicit PythonLayer(const std::string& module);

  /// Closes its input, interrupts it if it is owed an answer, and waits for its end.
  ~PythonLayer();
  PythonLayer(const PythonLayer&) = delete;
  PythonLayer& operator=(const PythonLayer&) = delete;

  void send(std::string_view bytes);

  /// Its next line, or nothing at an empty one, which ends an answer. Throws if it has ended.
  std::optional<std::string> receive();

 private:
  pid_t child_ = 0;
  int socket_ = -1;
  bool answering_ = false;
  std::string unread_;
};

}  // namespace headrace::cli
