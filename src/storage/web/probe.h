#pragma once

#include <optional>
#include <string>

#include "storage/file_system.h"
#include "storage/web/client.h"

namespace headrace::storage {

/// Finds out what a link names, by a request for its first bytes, since a signed link allows no
/// HEAD request. It returns nothing for a missing file, and a folder for a web page.
///
/// `modified_ns` is no time, but a number that changes with the file. If the server gives no means
/// to notice a change, it is a new one for each client, so that nothing cached is trusted.
std::optional<FileInfo> probe(const WebClient& client, const Link& link, const std::string& path);

}  // namespace headrace::storage
