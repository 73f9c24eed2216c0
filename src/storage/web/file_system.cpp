#include "storage/web/file_system.h"

#include "storage/remote/read_only_file_system.h"
#include "storage/web/address.h"
#include "storage/web/file.h"
#include "storage/web/probe.h"

namespace headrace::storage {
namespace {

/// It quotes nothing that the server says, so there is nothing to mask.
[[noreturn]] void fail_on_web(const HttpResponse& response, std::string_view action,
                              const std::string& path) {
  raise(response.failure(), action, path,
        {.host = "its server",
         .address = "the address",
         .access = "give what the server wants under 'headers' in storage_options; a signed link "
                   "may have expired",
         .trust = "'ca_file' in storage_options or SSL_CERT_FILE"});
}

class WebFileSystem : public ReadOnlyFileSystem {
 public:
  explicit WebFileSystem(const StorageOptions& options)
      : client_(std::make_shared<WebClient>(options, fail_on_web)),
        links_(options),
        headers_(options.headers) {}

  [[nodiscard]] std::optional<FileInfo> stat(const std::string& path) const override {
    try {
      std::optional<FileInfo> info = probe(*client_, link_of(path), without_query(path));
      if (info) info->path = path;
      return info;
    } catch (const DeniedError& error) {
      // It is not retried, since other links that have worked say nothing of this one.
      throw HiddenError(error.what());
    }
  }

  [[nodiscard]] std::vector<FileInfo> list(const std::string& folder,
                                           bool /*recursive*/) const override {
    fail<IoError>(
        "'{}' is a web page, and not a file of data. If it shows a folder, name the files, by a "
        "list or a brace pattern such as 'part-{{000..127}}.parquet'. If it shows a file or a "
        "login form, give the link that downloads the file",
        without_query(folder));
  }

  [[nodiscard]] std::unique_ptr<File> open(const FileInfo& file) const override {
    FileInfo shown = file;
    shown.path = without_query(file.path);
    return open_web_file(client_, link_of(file.path), std::move(shown));
  }

  [[nodiscard]] std::string host() const override { return "the web"; }

 private:
  [[nodiscard]] Link link_of(const std::string& path) const {
    return {links_.url_of(path), headers_};
  }

  std::shared_ptr<const WebClient> client_;
  WebLinks links_;
  std::vector<std::string> headers_;
};

}  // namespace

std::shared_ptr<const FileSystem> web_file_system(const StorageOptions& options) {
  return std::make_shared<WebFileSystem>(options);
}

}  // namespace headrace::storage
