#include "storage/remote/retrying_file_system.h"

#include <gtest/gtest.h>

#include <tuple>

#include "core/thread/cancellation.h"
#include "headrace/interrupt.h"

namespace headrace::storage {
namespace {

/// Throws `error` for the next `failures` calls.
class Flaky : public FileSystem {
 public:
  [[nodiscard]] std::optional<FileInfo> stat(const std::string& /*path*/) const override {
    attempt();
    return std::nullopt;
  }
  [[nodiscard]] std::vector<FileInfo> list(const std::string& /*folder*/,
                                           bool /*recursive*/) const override {
    return {};
  }
  [[nodiscard]] std::unique_ptr<File> open(const FileInfo& /*file*/) const override { return {}; }
  [[nodiscard]] std::unique_ptr<FileWriter> create(const std::string& /*path*/) const override {
    return {};
  }
  void remove(const std::string& /*path*/) const override { attempt(); }

  template <typename E>
  void fail_next(int count) {
    error_ = std::make_exception_ptr(E("no"));
    failures = count;
  }

  mutable int failures = 0;

 private:
  void attempt() const {
    if (failures == 0) return;
    --failures;
    std::rethrow_exception(error_);
  }

  std::exception_ptr error_;
};

class Retries : public testing::Test {
 protected:
  void look() { std::ignore = files->stat("a"); }

  std::shared_ptr<Flaky> flaky = std::make_shared<Flaky>();
  std::shared_ptr<const FileSystem> files =
      with_retries(flaky, {.proven_seconds = 60, .unproven_seconds = 0.01});
};

TEST_F(Retries, ADenialIsFinalUntilAccessHasWorked) {
  flaky->fail_next<DeniedError>(1);
  EXPECT_THROW(look(), IoError);
  look();
  flaky->fail_next<DeniedError>(3);
  EXPECT_NO_THROW(look());
}

TEST_F(Retries, PermissionToListProvesNoOtherPermission) {
  look();
  flaky->fail_next<DeniedError>(3);
  EXPECT_THROW(files->remove("a"), IoError);
}

TEST_F(Retries, AnOutageIsWaitedOutOnlyOnceSomethingHasWorked) {
  flaky->fail_next<TransientError>(3);
  EXPECT_THROW(look(), IoError);
  flaky->failures = 0;
  look();
  flaky->fail_next<TransientError>(3);
  EXPECT_NO_THROW(files->remove("a"));
}

TEST_F(Retries, OtherErrorsKeepTheirTypeAndAreNotRetried) {
  look();
  flaky->fail_next<NotFoundError>(1);
  EXPECT_THROW(look(), NotFoundError);
}

TEST_F(Retries, APauseCanBeCancelled) {
  look();
  flaky->fail_next<TransientError>(100);
  const InterruptScope scope([] { throw Cancelled(); });
  EXPECT_THROW(look(), Cancelled);
}

}  // namespace

}  // namespace headrace::storage
