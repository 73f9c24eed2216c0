#pragma once

#include <functional>
#include <span>
#include <string>

#include "storage/file_system.h"
#include "storage/http/message.h"

namespace headrace::storage {

/// Returns the header that asks for `bytes` from `offset`.
std::string range_header(int64_t offset, int64_t bytes);

/// Reads a range of a file straight into `out`. `send` completes each request with its address,
/// sends it, and throws for any failure but status 416. This throws if an answer shows that the
/// file's size has changed, or holds another range.
///
/// A server that knows no ranges sends the file from its start. If more than `max_skipped_bytes`
/// would have to be passed over then, this returns false.
bool read_range(const FileInfo& file, int64_t offset, std::span<std::byte> out,
                int64_t max_skipped_bytes, const std::function<HttpResponse(HttpRequest&)>& send);

}  // namespace headrace::storage
