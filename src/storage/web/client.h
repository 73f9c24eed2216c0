#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "storage/http/client.h"

namespace headrace::storage {

/// An address, and the headers that only its own origin may see.
struct Link {
  Url url;
  std::vector<std::string> headers;

  [[nodiscard]] std::string text() const { return url.text(); }
};

/// Fetches from web servers, through their redirects. Thread-safe.
class WebClient {
 public:
  /// Throws the error for an answer that is not `ok`. It gets a verb, such as "read", and the path.
  using Fail = std::function<void(const HttpResponse&, std::string_view, const std::string&)>;

  WebClient(const StorageOptions& options, Fail fail);

  /// Sends a GET request. Where it led is remembered, so that a file's later ranges go straight
  /// there for as long as that works.
  HttpResponse get(const Link& link, HttpRequest& request) const;

  void check(const HttpResponse& response, std::string_view action, const std::string& path) const {
    if (!response.ok()) fail_(response, action, path);
  }

  /// A random text that no other client has.
  [[nodiscard]] const std::string& identity() const { return identity_; }

  /// Whether the link's server was found to know no ranges.
  [[nodiscard]] bool lacks_ranges(const Link& link) const;
  void note_lack_of_ranges(const Link& link) const;

 private:
  /// Leaves the link that gave the answer in `link`.
  HttpResponse follow(Link& link, HttpRequest& request) const;

  std::shared_ptr<HttpClient> http_;
  Fail fail_;
  std::string identity_;
  LockedCache<std::map<std::string, Link>> targets_;
  LockedCache<std::set<std::string>> without_ranges_;
};

}  // namespace headrace::storage
