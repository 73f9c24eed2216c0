#include "storage/web/file_system.h"

#include "storage/remote/read_only_file_system.h"
#include "storage/remote/retrier.h"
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
        headers_(options.headers),
        retry_seconds_(options.retry_seconds) {}

  [[nodiscard]] std::optional<FileInfo> stat(const std::string& path) const override {
    const Link link = link_of(path);
    const auto look_up = [&] {
      std::optional<FileInfo> info;
      try {
        info = probe(*client_, link, without_query(path));
      } catch (const DeniedError& error) {
        throw DeadLinkError(error.what(), /*of_host=*/false);
      }
      if (info) info->path = path;
      live_hosts_.with([&](auto& hosts) {
        constexpr size_t kMaxHosts = 1 << 16;
        if (hosts.size() < kMaxHosts) hosts.insert(link.url.origin);
      });
      return info;
    };
    // That other hosts or links have worked says nothing of this one, so it gets no long retries.
    const bool live =
        live_hosts_.with([&](auto& hosts) { return hosts.contains(link.url.origin); });
    try {
      return live ? look_up() : Retrier({retry_seconds_}).run(Retrier::kLook, look_up);
    } catch (const DeadLinkError&) {
      throw;
    } catch (const IoError& error) {
      if (live) throw;
      throw DeadLinkError(error.what(), /*of_host=*/true);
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
  double retry_seconds_;
  LockedCache<std::set<std::string>> live_hosts_;
};

}  // namespace

std::shared_ptr<const FileSystem> web_file_system(const StorageOptions& options) {
  return std::make_shared<WebFileSystem>(options);
}

}  // namespace headrace::storage
