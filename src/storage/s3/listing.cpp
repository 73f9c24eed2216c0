#include "storage/s3/listing.h"

#include <arrow/util/future.h>

#include <algorithm>
#include <unordered_set>

#include "core/thread/cancellation.h"
#include "storage/s3/client.h"
#include "storage/s3/retry_strategy.h"
#include "storage/s3/uri.h"

namespace headrace::storage {
namespace {

using Cause = S3Error::Cause;

FileInfo info_from(const arrow::fs::FileInfo& info) {
  std::string path = std::string(kS3Scheme) + info.path();
  if (info.IsDirectory()) return {.path = std::move(path), .folder = true};
  return {std::move(path), info.size(), info.mtime().time_since_epoch().count()};
}

/// Fetches a listing one page at a time. A thread may have only one of these at a time.
class Pages {
 public:
  Pages(S3Client& client, const std::string& folder, bool recursive)
      : client_(client), folder_(folder) {
    arrow::fs::FileSelector selector;
    selector.base_dir = without_scheme(folder);
    selector.recursive = recursive;
    const S3CallGuard call_guard;
    pages_ = client.arrow_for(folder, call_guard).GetFileInfoGenerator(selector);
  }
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages() { S3Client::drop_queued_steps(); }

  /// Returns an empty page at the end.
  arrow::fs::FileInfoVector next() {
    auto page = pages_();
    while (!page.is_finished()) {
      check_cancelled();
      const S3CallGuard call_guard;
      // Later pages are retried in place. Starting over after each failure might never finish a
      // long listing.
      const S3RetryScope retry_scope(begun_ ? client_.settings().retry_seconds : 0);
      if (!S3Client::run_queued_step(call_guard)) throw std::logic_error("an S3 listing is stuck");
    }
    const arrow::Status& status = page.status();
    if (!status.ok() && !begun_ && S3Error(status.message()).cause == Cause::kNoKey) return {};
    client_.check(status, "list", folder_);
    begun_ = true;
    return *page.MoveResult();
  }

 private:
  S3Client& client_;
  const std::string& folder_;
  arrow::fs::FileInfoGenerator pages_;
  bool begun_ = false;
};

arrow::Result<arrow::fs::FileInfo> head(S3Client& client, const std::string& path) {
  const S3CallGuard call_guard;
  return client.arrow_for(path, call_guard).GetFileInfo(without_scheme(path));
}

}  // namespace

std::optional<FileInfo> stat_s3(S3Client& client, const std::string& path) {
  const auto info = head(client, path);
  if (info.ok() && (info->IsDirectory() || info->size() > 0)) return info_from(*info);
  const Cause cause = S3Error(info.status().message()).cause;
  if (cause != Cause::kDenied && cause != Cause::kOther) {
    client.check(info.status(), "inspect", path);
  }
  // A response to HEAD has no text, and a listing tells more: why access failed, that the bucket is
  // missing, or that the path is a folder after all. An empty object may be a folder's marker, and
  // a policy that allows listing one prefix denies HEAD for keys that do not exist.
  if (!Pages(client, path, false).next().empty()) return FileInfo{.path = path, .folder = true};
  if (cause == Cause::kDenied && path.find_first_of("*?[") != std::string::npos) return {};
  client.check(info.status(), "inspect", path);
  return info->IsFile() ? std::optional(info_from(*info)) : std::nullopt;
}

std::vector<FileInfo> list_s3(S3Client& client, const std::string& folder, bool recursive) {
  std::vector<FileInfo> entries;
  std::unordered_set<std::string> folders;
  Pages pages(client, folder, recursive);
  for (auto page = pages.next(); !page.empty(); page = pages.next()) {
    for (const arrow::fs::FileInfo& info : page) {
      FileInfo entry = info_from(info);
      if (entry.path.size() <= folder.size() + 1) continue;
      if (entry.folder && (!folders.insert(entry.path).second || recursive)) continue;
      entries.push_back(std::move(entry));
    }
  }
  std::erase_if(entries, [&](const FileInfo& entry) {
    return !entry.folder && entry.size == 0 &&
           (folders.contains(entry.path) || entry.path.ends_with("_$folder$"));
  });
  return entries;
}

}  // namespace headrace::storage
