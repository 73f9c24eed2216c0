#include "storage/remote/retrying_file_system.h"

#include <algorithm>
#include <atomic>

#include "core/fail.h"
#include "headrace/warning.h"
#include "storage/remote/backoff.h"

namespace headrace::storage {
namespace {

enum Access : uint8_t { kLook = 1, kRead = 2, kRemove = 4 };

/// Remembers which kinds of call have worked, which decides how long a failure is retried.
class Retrier {
 public:
  explicit Retrier(RetryLimits limits) : limits_(limits) {
    limits_.unproven_seconds = std::min(limits.unproven_seconds, limits.proven_seconds);
  }

  template <typename Call>
  void run(Access access, const Call& call) {
    Backoff backoff;
    while (true) {
      try {
        call();
        worked_ |= access;
        return;
      } catch (const TransientError& error) {
        pause(backoff, worked_ != 0 ? limits_.proven_seconds : limits_.unproven_seconds, error);
      } catch (const DeniedError& error) {
        if (worked_ == 0) throw IoError(error.what());
        const bool proven = (worked_ & access) != 0;
        pause(backoff, proven ? limits_.proven_seconds : limits_.unproven_seconds, error);
      }
    }
  }

 private:
  void pause(Backoff& backoff, double limit_seconds, const IoError& error) {
    constexpr double kSilentSeconds = 20;
    const double seconds = backoff.seconds();
    if (seconds > kSilentSeconds && seconds < limit_seconds && warning_is_due()) {
      warn(fmt::format("{}. Retrying for up to {:g} s", error.what(), limit_seconds));
    }
    if (backoff.pause(limit_seconds)) return;
    fail<IoError>("{}. Gave up after {:.1f} s{}", error.what(), seconds,
                  worked_ != 0 && limit_seconds == limits_.proven_seconds
                      ? "; 'retry_timeout' in storage_options sets how long to try"
                      : "");
  }

  bool warning_is_due() {
    constexpr double kPeriodSeconds = 60;
    const double now = age_.seconds();
    double due = next_warning_seconds_;
    return now >= due && next_warning_seconds_.compare_exchange_strong(due, now + kPeriodSeconds);
  }

  RetryLimits limits_;
  std::atomic<int> worked_ = 0;
  Stopwatch age_;
  std::atomic<double> next_warning_seconds_ = 0;
};

class RetryingFile : public File {
 public:
  RetryingFile(std::unique_ptr<File> inner, std::shared_ptr<Retrier> retrier)
      : inner_(std::move(inner)), retrier_(std::move(retrier)) {}

  void read(int64_t offset, std::span<std::byte> out) const override {
    if (out.empty()) {
      inner_->read(offset, out);  // An empty read sends no request, so it does not prove access.
    } else {
      retrier_->run(kRead, [&] { inner_->read(offset, out); });
    }
  }

 private:
  std::unique_ptr<File> inner_;
  std::shared_ptr<Retrier> retrier_;
};

class RetryingFileSystem : public FileSystem {
 public:
  RetryingFileSystem(std::shared_ptr<const FileSystem> inner, RetryLimits limits)
      : inner_(std::move(inner)), retrier_(std::make_shared<Retrier>(limits)) {}

  [[nodiscard]] std::optional<FileInfo> stat(const std::string& path) const override {
    std::optional<FileInfo> info;
    retrier_->run(kLook, [&] { info = inner_->stat(path); });
    return info;
  }

  [[nodiscard]] std::vector<FileInfo> list(const std::string& folder,
                                           bool recursive) const override {
    std::vector<FileInfo> entries;
    retrier_->run(kLook, [&] { entries = inner_->list(folder, recursive); });
    return entries;
  }

  [[nodiscard]] std::unique_ptr<File> open(const FileInfo& file) const override {
    return std::make_unique<RetryingFile>(inner_->open(file), retrier_);
  }

  [[nodiscard]] std::unique_ptr<FileWriter> create(const std::string& path) const override {
    return inner_->create(path);
  }

  void remove(const std::string& path) const override {
    retrier_->run(kRemove, [&] { inner_->remove(path); });
  }

  [[nodiscard]] std::string host() const override { return inner_->host(); }

 private:
  std::shared_ptr<const FileSystem> inner_;
  std::shared_ptr<Retrier> retrier_;
};

}  // namespace

std::shared_ptr<const FileSystem> with_retries(std::shared_ptr<const FileSystem> inner,
                                               RetryLimits limits) {
  return std::make_shared<RetryingFileSystem>(std::move(inner), limits);
}

}  // namespace headrace::storage
