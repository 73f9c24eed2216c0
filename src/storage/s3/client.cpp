#include "storage/s3/client.h"

#include <arrow/util/thread_pool.h>
#include <sys/resource.h>

#include <algorithm>
#include <deque>
#include <tuple>

#include "core/fail.h"
#include "core/thread/cancellation.h"
#include "core/thread/io_task.h"
#include "storage/s3/memory_pool.h"
#include "storage/s3/retry_strategy.h"
#include "storage/s3/settings.h"
#include "storage/s3/uri.h"

namespace headrace::storage {
namespace {

thread_local std::deque<S3Client::Step> queued_steps;

/// Keeps Arrow's asynchronous steps on the thread that asked for them, so that they run under its
/// `S3CallGuard`.
class CallerExecutor : public arrow::internal::Executor {
 public:
  /// Arrow takes this for the number of connections.
  int GetCapacity() override { return kMaxIoThreads; }

 private:
  arrow::Status SpawnReal(arrow::internal::TaskHints /*hints*/,
                          arrow::internal::FnOnce<void()> task, arrow::StopToken /*token*/,
                          StopCallback&& /*callback*/) override {
    queued_steps.push_back(std::move(task));
    return arrow::Status::OK();
  }
};

/// Raises the limit on open files. A connection takes up to three descriptors, and the usual soft
/// limit is 1,024.
void allow_descriptors() {
  constexpr rlim_t kWanted = 16 * kMaxIoThreads;
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= kWanted) return;
  limit.rlim_cur = std::min(limit.rlim_max, kWanted);
  setrlimit(RLIMIT_NOFILE, &limit);
}

void set_credentials(arrow::fs::S3Options& options, const StorageOptions& settings,
                     const std::string& path) {
  if (settings.anonymous) {
    options.ConfigureAnonymousCredentials();
  } else if (!settings.access_key.empty()) {
    options.ConfigureAccessKey(settings.access_key, settings.secret_key, settings.session_token);
  } else {
    options.ConfigureDefaultCredentials();
    // Without credentials, the SDK would repeat its slow search for them before each request.
    if (!options.GetAccessKey().empty()) return;
    fail<IoError>(
        "cannot reach '{}': no credentials were found; set AWS_ACCESS_KEY_ID and "
        "AWS_SECRET_ACCESS_KEY or AWS_PROFILE, or give 'access_key' and 'secret_key' in "
        "storage_options. For a public bucket, set 'anonymous' there",
        path);
  }
}

std::shared_ptr<arrow::fs::S3FileSystem> connect(const StorageOptions& settings,
                                                 const std::string& region,
                                                 const std::string& path) {
  if (const auto status = arrow::fs::EnsureS3Initialized(); !status.ok()) {
    fail<StateError>("cannot use S3: {}", status.message());
  }
  // Exit handlers run in reverse order, so ours must be registered after Arrow has made its
  // statics.
  struct FinaliseAtExit {
    ~FinaliseAtExit() {
      S3CallGuard::at_exit([] { std::ignore = arrow::fs::EnsureS3Finalized(); });
    }
  } const finalise;
  allow_descriptors();

  arrow::fs::S3Options options;
  options.region = region;
  options.endpoint_override = settings.endpoint;
  options.scheme = settings.tls ? "https" : "http";
  options.tls_verify_certificates = settings.verify_tls;
  options.tls_ca_file_path = settings.ca_file;
  options.force_virtual_addressing = settings.virtual_addressing;
  options.connect_timeout = settings.connect_timeout_seconds;
  options.request_timeout = settings.request_timeout_seconds;
  options.retry_strategy = S3RetryScope::strategy();
  options.background_writes = true;  // Each part of an upload then becomes a queued step.
  options.allow_delayed_open = true;
  static auto* const executor = new CallerExecutor;
  const arrow::io::IOContext context(s3_memory_pool(), executor);
  set_credentials(options, settings, path);
  auto made = arrow::fs::S3FileSystem::Make(options, context);
  if (!made.ok()) S3Error(made.status().message()).raise("reach", path, settings);
  return *std::move(made);
}

}  // namespace

std::shared_ptr<S3Client> S3Client::shared(const StorageOptions& settings) {
  struct Registry {
    std::mutex mutex;
    std::map<std::string, std::weak_ptr<S3Client>> clients;
  };
  const S3CallGuard call_guard;
  static auto* const registry = new Registry;
  const std::scoped_lock lock(registry->mutex);
  std::erase_if(registry->clients, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<S3Client>& known = registry->clients[s3_client_key(settings)];
  std::shared_ptr<S3Client> client = known.lock();
  if (!client) known = client = std::make_shared<S3Client>(settings);
  return client;
}

// The connections are leaked if closing them is unsafe: in a forked child, or after Arrow has been
// finalised.
S3Client::~S3Client() {
  try {
    const S3CallGuard call_guard;
    if (!guard_.forked()) by_region_.reset();
  } catch (const StateError&) {  // NOLINT(bugprone-empty-catch)
  }
  std::ignore = by_region_.release();
}

arrow::fs::S3FileSystem& S3Client::arrow_for(const std::string& path,
                                             const S3CallGuard& /*call_guard*/) {
  return arrow_in(region_of(path), path);
}

arrow::fs::S3FileSystem& S3Client::arrow_in(const std::string& region, const std::string& path) {
  const std::scoped_lock lock(mutex_);
  if (guard_.forked()) {
    std::ignore = by_region_.release();
    by_region_ = std::make_unique<Connections>();
    guard_ = {};
  }
  std::shared_ptr<arrow::fs::S3FileSystem>& system = (*by_region_)[region];
  if (!system) {
    check_cancelled();  // Abandoned requests must not each repeat a search for credentials.
    system = connect(settings_, region, path);
  }
  return *system;
}

// The region is found before any other request, because Arrow names it only in the error of a HEAD
// request, and because a write that was sent to the wrong region cannot be repeated.
std::string S3Client::region_of(const std::string& path) {
  if (!settings_.region.empty()) return settings_.region;
  const std::string bucket(bucket_of(path));
  std::unique_lock lock(mutex_);
  if (const auto known = bucket_regions_.find(bucket); known != bucket_regions_.end()) {
    return known->second;
  }
  lock.unlock();
  const arrow::Status status = arrow_in("", path).GetFileInfo(bucket).status();
  const S3Error answer(status.message());
  if (answer.cause == S3Error::Cause::kNetwork || answer.cause == S3Error::Cause::kBusy) {
    check(status, "reach", path);
  }
  // Any other failure is left to the caller's own request. S3 names the region even to those whom
  // it denies access to the bucket as a whole.
  lock.lock();
  return bucket_regions_[bucket] = answer.bucket_region.value_or("");
}

void S3Client::check(const arrow::Status& status, std::string_view action,
                     const std::string& path) const {
  if (status.ok()) return;
  // A profile's or a role's keys are not in the settings, but must be masked as well.
  StorageOptions in_use = settings_;
  std::unique_lock lock(mutex_);
  for (const auto& [region, system] : *by_region_) {
    if (!system || !in_use.access_key.empty()) continue;
    const arrow::fs::S3Options options = system->options();
    in_use.access_key = options.GetAccessKey();
    in_use.secret_key = options.GetSecretKey();
    in_use.session_token = options.GetSessionToken();
  }
  lock.unlock();
  S3Error(status.message()).raise(action, path, in_use);
}

S3Client::Step S3Client::take_queued_step() {
  if (queued_steps.empty()) return {};
  Step step = std::move(queued_steps.front());
  queued_steps.pop_front();
  return step;
}

bool S3Client::run_queued_step(const S3CallGuard& /*call_guard*/) {
  Step step = take_queued_step();
  if (!step) return false;
  std::move(step)();
  return true;
}

void S3Client::drop_queued_steps() {
  queued_steps.clear();
}

}  // namespace headrace::storage
