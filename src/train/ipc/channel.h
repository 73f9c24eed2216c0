#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "storage/local/file_descriptor.h"
#include "storage/process/fork_request.h"

namespace headrace::train {

using storage::socket_pair;

/// Sends and receives length-prefixed messages over a stream socket. No call blocks, so a stopped
/// peer cannot stall the caller. One thread may send while another receives.
class Channel {
 public:
  explicit Channel(storage::FileDescriptor socket) : socket_(std::move(socket)) {}

  [[nodiscard]] int descriptor() const { return socket_.number(); }

  /// Queues the message, and sends as much as the socket accepts. Messages to a closed peer are
  /// dropped.
  void send(std::string_view message);
  void flush();
  [[nodiscard]] bool has_unsent() const { return sent_ < outgoing_.size(); }

  /// Returns the messages that have arrived in full.
  std::vector<std::string> receive();
  [[nodiscard]] bool closed() const { return closed_; }

 private:
  storage::FileDescriptor socket_;
  std::string outgoing_;
  size_t sent_ = 0;
  std::string incoming_;
  bool closed_ = false;
};

}  // namespace headrace::train
