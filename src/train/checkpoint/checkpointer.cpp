#include "train/checkpoint/checkpointer.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <utility>

#include "core/arithmetic.h"
#include "headrace/trainable.h"
#include "train/checkpoint/checkpoint_files.h"
#include "train/checkpoint/state_archive.h"
#include "train/run/temporary_folder.h"
#include "train/shards/shard_files.h"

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

void Checkpointer::wait() {
  if (!writes_) return;
  const DriverClient::UsingStorage using_storage(driver_);
  try {
    writes_->finish();
  } catch (const Error&) {
    writes_.reset();
    latest.reset();
    failure_ = std::current_exception();
  }
}

void Checkpointer::finish() {
  wait();
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void Checkpointer::write_later(Checkpoint checkpoint, int64_t parts,
                               std::function<void(Checkpoint&)> write_files) {
  if (checkpoint.resumable) since_last_.lap();
  if (checkpoint.attached && checkpoint.resumable) latest = checkpoint.state.version;
  if (checkpoint.shards > 0 && !checkpoint.part) return;  // A twin writes this shard.
  if (!writes_) writes_ = make_queue();
  writes_->add([this, checkpoint = std::move(checkpoint), parts,
                write_files = std::move(write_files)]() mutable {
    write_files(checkpoint);
    driver_.send(message::Stored{checkpoint, parts});
  });
}

void Checkpointer::write_attached(Checkpoint& checkpoint,
                                  std::span<const StateBuffer> buffers) const {
  if (checkpoint.part) write_shard(run_, checkpoint, buffers);
  if (checkpoint.shards > 0) return;
  const std::string file(Checkpoint::kAttachedFile);
  checkpoint.lacks_frozen |=
      std::ranges::any_of(buffers, [](const StateBuffer& it) { return it.info.frozen; });
  checkpoint.files[file] = write_checked(run_, checkpoint_path(checkpoint.name, file),
                                         [&](CheckedWriter& to) { write_state(buffers, to); });
}

Checkpoint Checkpointer::stage(Checkpoint checkpoint, std::span<const StateBuffer> buffers) {
  finish();
  const DriverClient::UsingStorage using_storage(driver_);
  write_attached(checkpoint, buffers);
  return checkpoint;
}

void Checkpointer::publish(Checkpoint checkpoint, SharedState attached) {
  write_later(std::move(checkpoint), 1,
              [this, attached = std::move(attached)](Checkpoint& written) {
                if (!attached) return;
                written.lacks_frozen = attached->lacks_frozen;
                write_attached(written, readers_of(*attached));
              });
}

void Checkpointer::write_user_files(Checkpoint checkpoint, int64_t parts,
                                    const std::optional<RunFolder>& folder,
                                    const std::vector<std::string>& files) {
  finish();
  const DriverClient::UsingStorage using_storage(driver_);
  const auto in_memory = std::make_shared<std::map<std::string, std::string>>();
  int64_t room = kMaxStagedBytes;
  for (const std::string& file : files) {
    std::error_code missing;
    const auto size =
        static_cast<int64_t>(std::filesystem::file_size(folder->path_of(file), missing));
    auto bytes = !missing && size <= room ? folder->read(file) : std::nullopt;
    if (bytes) {
      room -= size;
      (*in_memory)[file] = std::move(*bytes);
    } else {
      checkpoint.files[file] =
          copy_checked(*folder, file, run_, checkpoint_path(checkpoint.name, file));
    }
  }
  write_later(std::move(checkpoint), parts, [this, in_memory](Checkpoint& written) {
    for (const auto& file : *in_memory) {
      written.files[file.first] = write_checked(run_, checkpoint_path(written.name, file.first),
                                                [&](CheckedWriter& to) { to.write(file.second); });
    }
  });
}

void Checkpointer::verify(const Checkpoint& checkpoint) const {
  const DriverClient::UsingStorage using_storage(driver_);
  for (const auto& [file, stored] : checkpoint.files) {
    read_checked(run_, checkpoint, file, [](std::string_view /*piece*/) {});
  }
}

SavedBuffer Checkpointer::read_file(const Checkpoint& checkpoint, const std::string& name) const {
  const DriverClient::UsingStorage using_storage(driver_);
  const auto listed = checkpoint.files.find(name);
  const int64_t size =
      listed == checkpoint.files.end() ? 0 : std::max<int64_t>(listed->second.size, 0);
  SavedBuffer file;
  file.info.size = size;
  file.data = allocate_state_memory(size);
  std::span<std::byte> rest = file.bytes();
  read_checked(run_, checkpoint, name, [&](std::string_view piece) {
    rest = rest.subspan(piece.copy(reinterpret_cast<char*>(rest.data()), rest.size()));
  });
  return file;
}

std::vector<SavedBuffer> Checkpointer::read_shards(const Checkpoint& checkpoint, int64_t rank,
                                                   int64_t world_size) const {
  std::vector<SavedBuffer> buffers;
  for (const std::string& name : files_to_read(checkpoint, rank, world_size)) {
    std::ranges::move(split_shard_file(read_file(checkpoint, name)), std::back_inserter(buffers));
  }
  return buffers;
}

Snapshot Checkpointer::read(const Checkpoint& checkpoint) const {
  SavedBuffer file = read_file(checkpoint, std::string(Checkpoint::kAttachedFile));
  // Any other file may be a trainable's own format, and stays whole until that is known.
  if (checkpoint.lacks_frozen) {
    return {checkpoint.state,
            std::make_shared<const SavedState>(SavedState{split_archive(file), true})};
  }
  file.info.digest = memory_digest(file.bytes());
  return {checkpoint.state, std::make_shared<const SavedState>(SavedState{{std::move(file)}})};
}

std::string Checkpointer::fetch(const Checkpoint& checkpoint, bool checked) {
  const DriverClient::UsingStorage using_storage(driver_);
  if (!run_.remote()) {
    if (checked) verify(checkpoint);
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
