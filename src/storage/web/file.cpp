#include "storage/web/file.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "core/fingerprint.h"
#include "storage/cache/host_cache.h"
#include "storage/http/range_read.h"

namespace headrace::storage {
namespace {

class WebFile : public File {
 public:
  WebFile(std::shared_ptr<const WebClient> client, Link link, FileInfo info)
      : client_(std::move(client)), link_(std::move(link)), info_(std::move(info)) {}

  void read(int64_t offset, std::span<std::byte> out) const override {
    constexpr int64_t kMaxSkippedBytes = 256 * kKiB;
    check_range(info_, offset, std::ssize(out));
    if (out.empty()) return;
    const auto send = [this](HttpRequest& request) {
      HttpResponse response = client_->get(link_, request);
      if (response.status != 416) client_->check(response, "read", info_.path);
      return response;
    };
    if (!client_->lacks_ranges(link_) && read_range(info_, offset, out, kMaxSkippedBytes, send))
      return;
    download(*client_, link_, info_).read(offset, out);
  }

 private:
  std::shared_ptr<const WebClient> client_;
  Link link_;
  FileInfo info_;
};

int64_t fetch_whole(const WebClient& client, const Link& link, const FileInfo& info,
                    CacheEntryWriter& writer) {
  if (info.size > 0) writer.reserve(info.size);
  HttpRequest request{.receive = [&](const HttpResponse& response, auto piece) {
    writer.write(response.received_bytes, piece);
    return info.size < 0 || response.received_bytes <= info.size;
  }};
  const HttpResponse response = client.get(link, request);
  client.check(response, "download", info.path);
  if (info.size >= 0 && response.received_bytes != info.size) fail_changed(info);
  return response.received_bytes;
}

}  // namespace

std::unique_ptr<File> open_web_file(std::shared_ptr<const WebClient> client, Link link,
                                    FileInfo info) {
  return std::make_unique<WebFile>(std::move(client), std::move(link), std::move(info));
}

CacheEntry download(const WebClient& client, const Link& link, const FileInfo& info) {
  client.note_lack_of_ranges(link);
  const std::string key = Fingerprint().add(link.text()).add(info.modified_ns).hex();
  try {
    CacheEntry entry = HostCache().open_or_build(
        key, "a download of " + info.path,
        [&](CacheEntryWriter& writer) { return fetch_whole(client, link, info, writer); });
    if (info.size >= 0 && entry.size() != info.size) fail_changed(info);
    return entry;
  } catch (const NoSpaceError& error) {
    fail<IoError>(
        "cannot read '{}': its server sends no ranges, so it must be downloaded whole, but {}. "
        "Raise HEADRACE_CACHE_SIZE, set HEADRACE_CACHE_DIR to a larger disk, or download it "
        "yourself",
        info.path, error.what());
  }
}

}  // namespace headrace::storage
