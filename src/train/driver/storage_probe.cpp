#include "train/driver/storage_probe.h"

#include <random>

#include "core/fail.h"
#include "core/stopwatch.h"
#include "core/thread/cancellation.h"

namespace headrace::train {
namespace {

constexpr const char* kProbeFile = "headrace-probe";

/// A network file system may show a new file only after a while.
constexpr double kProbeSeconds = 5;

}  // namespace

StorageProbe::StorageProbe(RunFolder folder) : folder_(std::move(folder)) {
  std::random_device device;
  token_ = fmt::format("{:08x}{:08x}", device(), device());
  folder_.write(kProbeFile, token_);
}

StorageProbe::~StorageProbe() {
  try {
    folder_.remove(kProbeFile);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next run overwrites it.
  }
}

void StorageProbe::check(const message::Prepare& prepare) {
  const RunFolder folder(prepare.storage, prepare.storage_options);
  for (const Stopwatch watch; folder.read(kProbeFile) != prepare.token;) {
    if (folder.remote() || watch.seconds() > kProbeSeconds) {
      fail<ArgumentError>(
          "the node {} does not see the run's folder '{}' as the driver does. On a cluster, pass "
          "storage= an s3:// or gs:// address, or a folder that every node has mounted at the same "
          "path",
          prepare.node, folder.path());
    }
    sleep_cancellably(std::chrono::milliseconds(100));
  }
}

}  // namespace headrace::train
