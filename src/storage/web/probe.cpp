#include "storage/web/probe.h"

#include "core/arithmetic.h"
#include "core/column/cells.h"
#include "core/fingerprint.h"
#include "core/lower_case.h"
#include "storage/http/range_read.h"
#include "storage/remote/content_mark.h"
#include "storage/web/file.h"

namespace headrace::storage {
namespace {

constexpr int64_t kProbedBytes = 512;

/// A file that comes without a size is counted as it arrives, or beyond this, downloaded.
constexpr int64_t kMaxCountedBytes = kMiB;

/// A folder's index or a login form comes with status 200, and would pass for text or CSV. Scripts
/// often call their data text/html, so the content must look like it too.
bool is_web_page(const HttpResponse& response, std::string_view start, const std::string& path) {
  const std::string name = lower_case(path);
  const size_t first = start.find_first_not_of(" \t\r\n\xef\xbb\xbf");
  return lower_case(std::string(response.header("content-type"))).starts_with("text/html") &&
         first != std::string_view::npos && start[first] == '<' && !name.ends_with(".html") &&
         !name.ends_with(".htm");
}

int64_t version_of(const WebClient& client, const HttpResponse& response, const Link& link,
                   std::string_view content, bool whole) {
  const std::string_view tag = response.header("etag");
  const std::string_view time = response.header("last-modified");
  Fingerprint version;
  version.add(link.text()).add(tag).add(time).add(response.file_bytes);
  version.add(whole ? content : content.substr(0, kProbedBytes));
  if (tag.empty() && time.empty() && !whole) version.add(client.identity());
  // A query is no part of a file's name, so only the content shows a cursor which file it names.
  const bool queried = link.url.target.find('?') != std::string::npos;
  const uint64_t mark = queried ? hash_bytes(cell_of(content.substr(0, kProbedBytes))) : 0;
  return with_content_mark(hash_bytes(cell_of(version.hex())), mark);
}

}  // namespace

std::optional<FileInfo> probe(const WebClient& client, const Link& link, const std::string& path) {
  std::string content;
  const auto receive = [&](const HttpResponse& response, std::span<const std::byte> piece) {
    const int64_t known = std::ssize(content) - response.received_bytes;
    if (known < std::ssize(piece)) content += text_of(piece.subspan(known));
    return response.received_bytes + std::ssize(piece) <=
           (response.file_bytes < 0 ? kMaxCountedBytes : kProbedBytes);
  };
  HttpRequest request{
      .headers = {range_header(0, kProbedBytes)}, .receive = receive, .hedged = true};
  HttpResponse response = client.get(link, request);
  if (response.status == 416) {
    // An empty file has no first byte, and some servers refuse a range that ends past the file.
    request.headers.clear();
    response = client.get(link, request);
  }
  if (!response.ok() && response.failure().cause == Failure::Cause::kMissing) return std::nullopt;
  client.check(response, "inspect", path);
  if (is_web_page(response, content, path)) return FileInfo{.path = path, .folder = true};
  FileInfo info{path, response.file_bytes};
  if (info.size < 0 && response.status != 206 && response.received_bytes <= kMaxCountedBytes)
    info.size = response.received_bytes;
  const bool whole =
      info.size == std::ssize(content) && (info.size <= kProbedBytes || response.file_bytes < 0);
  info.modified_ns = version_of(client, response, link, content, whole);
  if (info.size < 0) info.size = download(client, link, info).size();
  return info;
}

}  // namespace headrace::storage
