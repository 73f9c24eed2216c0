#include "storage/s3/listing.h"

#include <algorithm>
#include <ctime>
#include <pugixml.hpp>

#include "core/fail.h"
#include "core/percent_encoding.h"
#include "storage/remote/bucket_path.h"
#include "storage/remote/retrier.h"
#include "storage/s3/client.h"
#include "storage/s3/errors.h"

namespace headrace::storage {
namespace {

constexpr int64_t kNanoseconds = 1'000'000'000;

/// Reads a time such as "2026-01-31T23:59:59.123Z". It is 0 if the text is none.
int64_t nanoseconds_of(const char* text) {
  std::tm time{};
  const char* rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &time);
  if (rest == nullptr || time.tm_year > 300) return 0;
  int64_t total = timegm(&time) * kNanoseconds;
  if (*rest++ != '.') return total;
  for (int64_t unit = kNanoseconds / 10; *rest >= '0' && *rest <= '9'; unit /= 10, ++rest)
    total += unit * (*rest - '0');
  return total;
}

/// Fetches the entries under a folder's prefix one page at a time, markers included. A subfolder's
/// path has no closing slash.
class Pages {
 public:
  Pages(S3Client& client, const std::string& folder, bool recursive)
      : client_(client),
        folder_(folder),
        bucket_(fmt::format("s3://{}", bucket_of(folder))),
        recursive_(recursive) {}

  [[nodiscard]] bool more() const { return !begun_ || !token_.empty(); }

  void append_next(std::vector<FileInfo>& entries, int max_keys) {
    const auto fetch = [&] { parse(request(max_keys), entries); };
    begun_ ? retry_step(client_.settings().retry_seconds, fetch) : fetch();
    begun_ = true;
  }

 private:
  HttpResponse request(int max_keys) {
    const std::string prefix = (folder_ + '/').substr(bucket_.size() + 1);
    // XML cannot hold every character that a key can, so the keys are asked for in escaped form.
    const std::string query =
        fmt::format("{}{}encoding-type=url&list-type=2&max-keys={}&prefix={}",
                    token_.empty() ? "" : "continuation-token=" + percent_encoded(token_) + '&',
                    recursive_ ? "" : "delimiter=%2F&", max_keys, percent_encoded(prefix));
    HttpRequest get;
    HttpResponse response = client_.send(bucket_, query, get);
    // Some stores answer so for a prefix without objects.
    if (!begun_ && response.status == 404 && S3Error(response).code == "NoSuchKey")
      return {.body = "<ListBucketResult/>"};
    if (response.status == 404 && S3Error(response).code.empty()) fail_not_s3();
    client_.check(response, "list", folder_);
    return response;
  }

  [[noreturn]] void fail_not_s3() const {
    fail<IoError>(
        "cannot list '{}': {} does not answer as S3 does; check 'endpoint' in storage_options or "
        "AWS_ENDPOINT_URL",
        folder_, client_.host());
  }

  void parse(const HttpResponse& response, std::vector<FileInfo>& entries) {
    pugi::xml_document document;
    const bool whole = document.load_buffer(response.body.data(), response.body.size(),
                                            pugi::parse_default | pugi::parse_ws_pcdata_single);
    const pugi::xml_node page = document.document_element();
    if (std::string_view(page.name()) == "Error") client_.fail_for(response, "list", folder_);
    if (!std::string_view(page.name()).starts_with("ListBucket")) fail_not_s3();
    if (!whole) throw TransientError(fmt::format("the listing of '{}' was cut short", folder_));
    const std::string next = page.child_value("NextContinuationToken");
    const bool truncated = page.child("IsTruncated").text().as_bool(!next.empty());
    if (truncated && (next.empty() || next == token_)) fail_not_s3();
    token_ = truncated ? next : "";
    const bool escaped = std::string_view(page.child_value("EncodingType")) == "url";
    const auto path_of = [&](std::string key) {
      if (escaped) std::ranges::replace(key, '+', ' ');
      return bucket_ + '/' + (escaped ? percent_decoded(key) : key);
    };
    for (const pugi::xml_node object : page.children("Contents")) {
      entries.push_back({path_of(object.child_value("Key")), object.child("Size").text().as_llong(),
                         nanoseconds_of(object.child_value("LastModified"))});
    }
    for (const pugi::xml_node common : page.children("CommonPrefixes")) {
      std::string path = path_of(common.child_value("Prefix"));
      if (path.ends_with('/')) path.pop_back();
      entries.push_back({.path = std::move(path), .folder = true});
    }
  }

  S3Client& client_;
  const std::string& folder_;
  std::string bucket_;
  bool recursive_;
  bool begun_ = false;
  std::string token_;
};

bool is_s3_folder(S3Client& client, const std::string& path) {
  std::vector<FileInfo> entries;
  Pages pages(client, path, /*recursive=*/false);
  // A page is empty if all of its objects have been deleted in a bucket with versions.
  for (int keys = 1; entries.empty() && pages.more(); keys = 1000) pages.append_next(entries, keys);
  return !entries.empty() || key_of(path).empty();
}

}  // namespace

std::optional<FileInfo> stat_s3(S3Client& client, const std::string& path) {
  FileInfo folder{.path = path, .folder = true};
  if (key_of(path).empty() && is_s3_folder(client, path)) return folder;
  HttpRequest head{.method = "HEAD", .hedged = true};
  const HttpResponse response = client.send(path, "", head);
  if (response.ok()) {
    if (response.file_bytes < 0)
      fail<IoError>("cannot inspect '{}': it comes without a size", path);
    FileInfo file{path, response.file_bytes,
                  response.date("last-modified").value_or(0) * kNanoseconds};
    // An empty object may be a folder's marker.
    try {
      return file.size == 0 && is_s3_folder(client, path) ? folder : file;
    } catch (const DeniedError&) {
      return file;
    }
  }
  const Failure::Cause cause = response.failure().cause;
  if (response.status == 0 || cause == Failure::Cause::kBusy)
    client.check(response, "inspect", path);
  // A response to HEAD has no text, and a listing tells more: why access failed, that the bucket is
  // missing, or that the path is a folder after all. A policy that allows listing one prefix denies
  // HEAD for keys that do not exist.
  if (is_s3_folder(client, path)) return folder;
  const bool glob = path.find_first_of("*?[") != std::string::npos;
  if (cause == Failure::Cause::kMissing || (cause == Failure::Cause::kDenied && glob)) return {};
  client.fail_for(response, "inspect", path);
}

std::vector<FileInfo> list_s3(S3Client& client, const std::string& folder, bool recursive) {
  constexpr int kPageKeys = 1000;
  std::vector<FileInfo> entries;
  // After a doubled slash comes a folder without a name, whose entries count as its parent's.
  for (std::string place = folder;; place += '/') {
    for (Pages pages(client, place, recursive); pages.more();)
      pages.append_next(entries, kPageKeys);
    const auto is_nameless = [&](const FileInfo& entry) {
      return entry.folder && entry.path.size() == place.size() + 1 && entry.path.ends_with('/');
    };
    if (std::erase_if(entries, is_nameless) == 0) break;
  }
  remove_folder_markers(entries);
  return entries;
}

}  // namespace headrace::storage
