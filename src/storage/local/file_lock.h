#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/thread/fork_guard.h"
#include "storage/local/file_descriptor.h"

namespace headrace {

/// A name that one holder on the host has at a time: a locked file, removed on release. A killed
/// holder's claim is free at once, and its file goes with the next to take it.
class Claim {
 public:
  /// Nothing while another holds it.
  static std::optional<Claim> try_take(const std::string& path);

  /// Waits for it, and says after a while that it is `waiting_for` something, unless that is empty.
  static Claim take(const std::string& path, const std::string& waiting_for);

  Claim(Claim&& other) noexcept = default;
  Claim& operator=(Claim&&) = delete;
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim();

  /// A number that others can see while the claim is held.
  void publish(int64_t number) const;
  static int64_t published(const std::string& path);

 private:
  explicit Claim(Descriptor file) : file_(std::move(file)) {}

  Descriptor file_;
  ForkGuard guard_;
};

/// Whether the name that `file` was opened by still leads to it.
bool still_linked(const Descriptor& file);

}  // namespace headrace
