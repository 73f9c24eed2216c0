#pragma once

#include <memory>

#include "storage/cache/entry.h"
#include "storage/file_system.h"
#include "storage/web/client.h"

namespace headrace::storage {

/// Each read sends one request. If the server knows no ranges, a part of a large file is read from
/// a download.
std::unique_ptr<File> open_web_file(std::shared_ptr<const WebClient> client, Link link,
                                    FileInfo info);

/// Returns the whole file from the host cache, where one process fetches it for all. The entry is
/// known by the link and `info.modified_ns`. The size is checked unless it is negative.
CacheEntry download(const WebClient& client, const Link& link, const FileInfo& info);

}  // namespace headrace::storage
