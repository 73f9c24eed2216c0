#include "storage/gcs/client.h"

#include <arrow/util/io_util.h>
#include <fmt/format.h>

#include <cerrno>
#include <limits>

#include "core/fingerprint.h"
#include "storage/gcs/settings.h"
#include "storage/remote/bucket_path.h"
#include "storage/remote/failure.h"
#include "storage/remote/shared_clients.h"

namespace headrace::storage {
namespace {

arrow::fs::GcsOptions gcs_credentials(const StorageOptions& settings) {
  using arrow::fs::GcsOptions;
  if (settings.anonymous) return GcsOptions::Anonymous();
  if (!settings.service_account.empty())
    return GcsOptions::FromServiceAccountCredentials(settings.service_account);
  if (settings.session_token.empty()) return GcsOptions::Defaults();
  // Only the server knows when the token expires.
  return GcsOptions::FromAccessToken(settings.session_token,
                                     std::chrono::system_clock::now() + std::chrono::years(1));
}

arrow::Result<std::shared_ptr<arrow::fs::GcsFileSystem>> connect_to_gcs(
    const StorageOptions& settings, bool patient) {
  // With much less, the time can be up before the first attempt.
  constexpr double kBriefSeconds = 0.5;
  constexpr double kMaxSeconds = 1e6;
  arrow::fs::GcsOptions options = gcs_credentials(settings);
  options.scheme = settings.tls ? "https" : "http";
  if (!settings.endpoint.empty()) options.endpoint_override = without_scheme(settings.endpoint);
  options.retry_limit_seconds =
      !patient ? kBriefSeconds : std::clamp(settings.retry_seconds, kBriefSeconds, kMaxSeconds);
  return arrow::fs::GcsFileSystem::Make(options);
}

/// Arrow turns Google's status codes into its own and an errno. A plain I/O error stands for a
/// store that is unavailable, late or failing, and for credentials that cannot be fetched.
Failure::Cause cause_in_gcs(const arrow::Status& status) {
  const int number = arrow::internal::ErrnoFromStatus(status);
  if (number == ENOENT) return Failure::Cause::kMissing;
  if (number == EACCES) return Failure::Cause::kDenied;
  if (status.IsCapacityError()) return Failure::Cause::kBusy;
  return status.IsIOError() || status.IsUnknownError() ? Failure::Cause::kNetwork
                                                       : Failure::Cause::kOther;
}

}  // namespace

std::shared_ptr<GcsClient> GcsClient::shared(const StorageOptions& options) {
  const StorageOptions settings = resolve_gcs_settings(options);
  Fingerprint key;
  key.add(settings.session_token).add(settings.service_account).add(settings.endpoint);
  key.add(fmt::format("{} {} {} {}", settings.anonymous, settings.tls, settings.retry_seconds,
                      settings.request_timeout_seconds));
  return shared_client<GcsClient>(key.hex(), [&] { return std::make_shared<GcsClient>(settings); });
}

std::string GcsClient::host() const {
  return settings_.endpoint.empty() ? "Google Cloud Storage" : settings_.endpoint;
}

arrow::Result<arrow::fs::FileSystem*> GcsClient::Connections::system(bool patient) {
  const std::scoped_lock lock(mutex);
  std::shared_ptr<arrow::fs::GcsFileSystem>& known = by_patience.at(patient ? 1 : 0);
  if (!known) {
    ARROW_ASSIGN_OR_RAISE(known, connect_to_gcs(settings, patient));
  }
  return known.get();
}

std::shared_ptr<GcsClient::Connections> GcsClient::connections() {
  return connections_.with([this](std::shared_ptr<Connections>& known) {
    if (!known) known = {new Connections{settings_}, GuardedDelete()};
    return known;
  });
}

double GcsClient::limit_seconds(const Call& how) const {
  constexpr double kMinBytesPerSecond = 100e3;
  if (!how.bytes) return std::numeric_limits<double>::infinity();
  return settings_.request_timeout_seconds + (static_cast<double>(*how.bytes) / kMinBytesPerSecond);
}

void GcsClient::close_at_exit_once() {
  static std::once_flag once;
  std::call_once(once, CallGuard::close_at_exit);
}

void GcsClient::report(const arrow::Status& status, double seconds, double limit_seconds,
                       Throttle::Slot& slot) {
  const Failure::Cause cause = cause_in_gcs(status);
  if (cause == Failure::Cause::kBusy || cause == Failure::Cause::kNetwork) {
    slot.refuse(0);
  } else {
    slot.succeed(seconds, limit_seconds);
  }
}

bool GcsClient::is_missing(const arrow::Status& status) {
  return cause_in_gcs(status) == Failure::Cause::kMissing;
}

void GcsClient::check(const arrow::Status& status, std::string_view action,
                      const std::string& path) const {
  if (status.ok()) return;
  const bool searches =
      !settings_.anonymous && settings_.session_token.empty() && settings_.service_account.empty();
  raise({cause_in_gcs(status), status.message()}, action, path,
        {.host = host(),
         .address = searches ? "that there are credentials: from `gcloud auth application-default "
                               "login`, GOOGLE_APPLICATION_CREDENTIALS or storage_options. For a "
                               "public bucket, set 'anonymous' there"
                             : "'endpoint' in storage_options",
         .access = fmt::format(
             "{} the credentials in storage_options or GOOGLE_APPLICATION_CREDENTIALS, and check "
             "what the bucket's policy allows them",
             settings_.anonymous ? "the request was anonymous, so give" : "check"),
         .secrets = {settings_.session_token, settings_.service_account}});
}

}  // namespace headrace::storage
