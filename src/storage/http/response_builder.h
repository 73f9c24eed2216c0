#pragma once

#include <utility>

#include "core/stopwatch.h"
#include "storage/http/message.h"

namespace headrace::storage {

/// Puts the answer to one attempt together as it arrives.
class ResponseBuilder {
 public:
  /// `request` must live for as long as lines or pieces are added.
  void start(const HttpRequest& request);

  /// Takes the status line, a header, or the empty line after the last, each with its line end.
  void add_line(std::string_view line);

  /// Returns false if the rest of the body is not wanted. Throws what `receive` throws.
  bool add_body(std::span<const std::byte> piece);

  /// Replaces what has come by a failure of the network.
  void break_off() {
    response_ = {.broken = {Failure::Cause::kNetwork,
                            "the connection was closed in the middle of an answer"}};
  }

  [[nodiscard]] const HttpResponse& response() const { return response_; }
  [[nodiscard]] bool has_whole_head() const { return whole_head_; }
  HttpResponse take() { return std::move(response_); }

  /// Whether anything has arrived since the last call.
  bool progressed() { return std::exchange(progressed_, false); }

 private:
  const HttpRequest* request_ = nullptr;
  HttpResponse response_;
  bool whole_head_ = false;
  bool progressed_ = false;
  Stopwatch watch_;
};

}  // namespace headrace::storage
