#include "train/checkpoint/checkpointer.h"

#include <filesystem>
#include <utility>

#include "core/arithmetic.h"
#include "train/checkpoint/checkpoint_files.h"
#include "train/run/temporary_folder.h"

namespace headrace::train {
namespace {

/// A user's files up to this size are written from memory while training goes on.
constexpr int64_t kMaxStagedBytes = kGiB;

}  // namespace

RunFolder worker_folder(const std::string& path, const message::Prepare& prepare) {
  return RunFolder(path, prepare.storage_options,
                   prepare.durable ? storage::Durability::kFlushed : storage::Durability::kCached,
                   prepare.private_files ? storage::Access::kOwner : storage::Access::kByUmask);
}

Checkpointer::Checkpointer(DriverClient& driver, const message::Prepare& prepare)
    : driver_(driver),
      run_(worker_folder(prepare.storage, prepare)),
      interval_seconds_(prepare.checkpoint_seconds) {}

void Checkpointer::finish() {
  if (!writes_) return;
  const DriverClient::UsingStorage using_storage(driver_);
  try {
    writes_->finish();
  } catch (const Error&) {
    writes_.reset();
    latest.reset();
    throw;
  }
}

void Checkpointer::write_later(Checkpoint checkpoint, int64_t parts,
                               std::map<std::string, std::shared_ptr<const std::string>> files) {
  since_last_.lap();
  if (!writes_) writes_ = make_queue();
  writes_->add([this, checkpoint = std::move(checkpoint), parts,
                files = std::move(files)]() mutable {
    for (const auto& [file, bytes] : files) {
      checkpoint.files[file] = write_checked(run_, checkpoint_path(checkpoint.name, file), *bytes);
    }
    driver_.send(message::Stored{checkpoint, parts});
  });
}

void Checkpointer::write(const Snapshot& snapshot, std::string name, Metrics metrics) {
  finish();
  latest = snapshot.state.version;
  write_later({std::move(name), true, snapshot.state, std::move(metrics)}, 1,
              {{std::string(Checkpoint::kAttachedFile), snapshot.attached}});
}

void Checkpointer::write_user_files(Checkpoint checkpoint, int64_t parts,
                                    const std::optional<RunFolder>& folder,
                                    const std::vector<std::string>& files) {
  finish();
  const DriverClient::UsingStorage using_storage(driver_);
  std::map<std::string, std::shared_ptr<const std::string>> staged;
  int64_t room = kMaxStagedBytes;
  for (const std::string& file : files) {
    std::error_code missing;
    const auto size =
        static_cast<int64_t>(std::filesystem::file_size(folder->path_of(file), missing));
    auto bytes = !missing && size <= room ? folder->read(file) : std::nullopt;
    if (bytes) {
      room -= size;
      staged[file] = std::make_shared<const std::string>(std::move(*bytes));
    } else {
      checkpoint.files[file] =
          copy_checked(*folder, file, run_, checkpoint_path(checkpoint.name, file));
    }
  }
  write_later(std::move(checkpoint), parts, std::move(staged));
}

Snapshot Checkpointer::read(const Checkpoint& checkpoint) const {
  const DriverClient::UsingStorage using_storage(driver_);
  auto bytes = std::make_shared<std::string>();
  read_checked(run_, checkpoint, std::string(Checkpoint::kAttachedFile),
               [&](std::string_view piece) { *bytes += piece; });
  return {.state = checkpoint.state, .attached = std::move(bytes)};
}

std::string Checkpointer::fetch(const Checkpoint& checkpoint, bool verify) {
  const DriverClient::UsingStorage using_storage(driver_);
  if (!run_.remote()) {
    for (const auto& [file, stored] : checkpoint.files) {
      if (verify) read_checked(run_, checkpoint, file, [](std::string_view /*piece*/) {});
    }
    return run_.path_of(checkpoint_path(checkpoint.name));
  }
  tidy();
  download_.emplace(make_temporary_folder(), StorageOptions{}, storage::Durability::kCached);
  for (const auto& [file, stored] : checkpoint.files) {
    copy_checked(run_, checkpoint, file, *download_, file);
  }
  return download_->path();
}

void Checkpointer::tidy() {
  if (download_) std::exchange(download_, std::nullopt)->remove_folder("");
}

}  // namespace headrace::train
