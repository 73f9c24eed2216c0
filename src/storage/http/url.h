#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace headrace::storage {

/// An address of HTTP or HTTPS, without credentials.
struct Url {
  std::string origin;  ///< "https://host:port", in lower case and without a default port.
  std::string target;  ///< The path and the query, as they are sent. It starts with a slash.

  /// Returns nothing for another scheme, for a malformed address, or for one with credentials. It
  /// escapes what an address cannot hold, such as spaces, and drops a fragment.
  static std::optional<Url> parse(std::string_view text);

  /// Parses a redirect's or a link's address, which may be relative to this one.
  [[nodiscard]] std::optional<Url> resolve(std::string_view reference) const;

  [[nodiscard]] std::string text() const { return origin + target; }
  [[nodiscard]] bool tls() const { return origin.starts_with("https:"); }

  /// The host and the port.
  [[nodiscard]] std::string_view authority() const {
    return std::string_view(origin).substr(origin.find("://") + 3);
  }
};

/// Parses a server's address from the user's settings, where the scheme may be left out. Its
/// target has no closing slash, and so may be empty. Throws an ArgumentError that does not quote
/// it.
Url parse_endpoint(const std::string& endpoint, bool tls);

}  // namespace headrace::storage
