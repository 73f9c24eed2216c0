#pragma once

#include <memory>
#include <optional>
#include <string>

#include "storage/local/file_descriptor.h"

namespace headrace::dataset {

/// A process that runs a function. It is killed when this is destroyed.
class MapChild {
 public:
  virtual ~MapChild() = default;

  /// Gives a process that has failed a moment to exit by itself, and then kills it. Returns its
  /// wait status, if that is known. Call it at most once.
  virtual std::optional<int> wait_status() = 0;
};

/// Starts the processes of one function, in the way that `set_map_command` or `set_map_server` has
/// chosen. Only one thread may launch at a time.
class MapLauncher {
 public:
  /// `spec` is a `MapSpec` as CBOR.
  explicit MapLauncher(std::string spec);

  /// Starts a process that serves `socket`. The wait for a warm process can be cancelled.
  std::unique_ptr<MapChild> launch(const storage::FileDescriptor& socket);

  /// The first message for a process.
  [[nodiscard]] const std::string& spec() const { return spec_; }

 private:
  /// A payload that has been moved from the spec to a file, which the processes share.
  struct Payload {
    storage::FileDescriptor file;
    std::string preamble;
    std::string key;
  };

  void move_payload_to_file();
  std::unique_ptr<MapChild> fork(const storage::FileDescriptor& socket);

  std::string spec_;
  std::string scope_;
  std::optional<Payload> payload_;
};

}  // namespace headrace::dataset
