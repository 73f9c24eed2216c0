#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace headrace::cli {

/// Replaces this process with Python, running the `main` of a module of the Python package.
[[noreturn]] void become_python(const std::string& module,
                                const std::vector<std::string>& arguments);

/// A module of the Python package, running as a child. It reads its standard input, and answers on
/// descriptor 3, so that what it prints still reaches the user.
class PythonLayer {
 public:
  explicit PythonLayer(const std::string& module);

  /// Closes the child's input, interrupts it if an answer is outstanding, and waits for it to exit.
  ~PythonLayer();
  PythonLayer(const PythonLayer&) = delete;
  PythonLayer& operator=(const PythonLayer&) = delete;

  void send(std::string_view bytes);

  /// Returns the child's next line, or nothing for the empty line that ends an answer. Throws if
  /// the child has exited.
  std::optional<std::string> receive();

 private:
  pid_t child_ = 0;
  int socket_ = -1;
  bool answering_ = false;
  std::string unread_;
};

}  // namespace headrace::cli
