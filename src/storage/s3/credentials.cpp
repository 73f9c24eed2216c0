#include "storage/s3/credentials.h"

#include <arrow/filesystem/s3fs.h>

#include <mutex>
#include <tuple>
#include <utility>

#include "core/fail.h"
#include "core/stopwatch.h"
#include "core/thread/cancellation.h"
#include "core/thread/io_task.h"
#include "storage/remote/call_guard.h"

namespace headrace::storage {

/// The SDK's chain of providers, which Arrow's options expose. A provider renews its keys shortly
/// before they expire, but only when it is asked, so one request a second asks it.
class S3Credentials::Chain : public std::enable_shared_from_this<Chain> {
 public:
  /// Returns null if there are no keys.
  std::shared_ptr<const AwsKeys> keys(bool search_anew) {
    std::unique_lock lock(mutex_);
    if (keys_ && !search_anew && since_asked_.seconds() < kPeriodSeconds) return keys_;
    since_asked_ = {};
    lock.unlock();
    run_interruptible([self = shared_from_this(), search_anew] { self->ask(search_anew); });
    lock.lock();
    return keys_;
  }

  std::vector<std::shared_ptr<const AwsKeys>> recent_keys() {
    const std::scoped_lock lock(mutex_);
    return {keys_, earlier_keys_};
  }

 private:
  static constexpr double kPeriodSeconds = 1;

  /// A provider reads a changed file only minutes later, but a new one reads it at once.
  void ask(bool search_anew) {
    const std::scoped_lock turn(asking_);
    check_cancelled();  // Abandoned requests must not each repeat a slow search.
    if (search_anew && since_searched_.seconds() >= kPeriodSeconds) provider_.reset();
    const bool searches = !provider_;
    const AwsKeys found = read_provider();
    if (searches) since_searched_ = {};
    const std::scoped_lock lock(mutex_);
    if (!found.access_key.empty() && (!keys_ || *keys_ != found))
      earlier_keys_ = std::exchange(keys_, std::make_shared<const AwsKeys>(found));
  }

  AwsKeys read_provider() {
    const CallGuard guard;
    if (!provider_) {
      if (const auto status = arrow::fs::EnsureS3Initialized(); !status.ok())
        fail<StateError>("cannot look for AWS credentials: {}", status.message());
      provider_.reset(new arrow::fs::S3Options(arrow::fs::S3Options::Defaults()));
      CallGuard::finalise_at_exit([] { std::ignore = arrow::fs::EnsureS3Finalized(); });
    }
    // Arrow gives the three parts one at a time, and they may be renewed in between.
    constexpr int kMaxReads = 3;
    AwsKeys found{provider_->GetAccessKey()};
    for (int read = 0; read < kMaxReads && !found.access_key.empty(); ++read) {
      found.secret_key = provider_->GetSecretKey();
      found.session_token = provider_->GetSessionToken();
      const std::string before = std::exchange(found.access_key, provider_->GetAccessKey());
      if (before == found.access_key) break;
    }
    return found;
  }

  std::mutex asking_;  ///< It guards the next two.
  std::unique_ptr<arrow::fs::S3Options, GuardedDelete> provider_;
  Stopwatch since_searched_;

  std::mutex mutex_;
  std::shared_ptr<const AwsKeys> keys_;
  std::shared_ptr<const AwsKeys> earlier_keys_;
  Stopwatch since_asked_;
};

S3Credentials::S3Credentials(const StorageOptions& settings) {
  if (!settings.anonymous && settings.access_key.empty()) return;
  fixed_ = std::make_shared<const AwsKeys>(
      AwsKeys{settings.access_key, settings.secret_key, settings.session_token});
}

std::shared_ptr<S3Credentials::Chain> S3Credentials::chain() {
  return chain_.with([](std::shared_ptr<Chain>& known) {
    if (!known) known = std::make_shared<Chain>();
    return known;
  });
}

std::shared_ptr<const AwsKeys> S3Credentials::current(const std::string& path) {
  if (fixed_) return fixed_;
  if (auto keys = chain()->keys(/*search_anew=*/false)) return keys;
  fail<IoError>(
      "cannot reach '{}': no credentials were found; set AWS_ACCESS_KEY_ID and "
      "AWS_SECRET_ACCESS_KEY or AWS_PROFILE, or give 'access_key' and 'secret_key' in "
      "storage_options. For a public bucket, set 'anonymous' there",
      path);
}

std::vector<std::string> S3Credentials::secrets() {
  std::vector<std::string> all;
  for (const auto& keys : fixed_ ? std::vector{fixed_} : chain()->recent_keys()) {
    if (keys) all.insert(all.end(), {keys->session_token, keys->secret_key, keys->access_key});
  }
  return all;
}

bool S3Credentials::renew(const AwsKeys& refused, const std::string& path) {
  return !fixed_ && (*current(path) != refused || *chain()->keys(/*search_anew=*/true) != refused);
}

}  // namespace headrace::storage
