#include "train/run/run_writer.h"

#include "train/run/restarts.h"
#include "train/run/temporary_folder.h"

namespace headrace::train {

RunWriter::RunWriter(const FitOptions& options, const std::optional<TrialOptions>& trial)
    : durable_(trial ? trial->durable : options.storage.has_value()),
      folder_(open_run(options, trial.has_value())),
      journal_(folder_) {}

RunFolder RunWriter::open(const std::string& path, const FitOptions& options, bool trial) {
  RunFolder folder(path, options.storage_options,
                   durable_ ? storage::Durability::kFlushed : storage::Durability::kCached,
                   options.private_files ? storage::Access::kOwner : storage::Access::kByUmask);
  const unsigned mode = options.private_files ? 0700 : 0777;
  // The parents of a trial's or a restart's folder are ours. Those of `storage` are the user's, and
  // follow the umask.
  const unsigned parents_mode = trial || !locks_.empty() ? mode : 0777;
  const auto make = [&] {
    if (!folder.remote()) storage::make_folders(folder.path(), mode, parents_mode);
  };
  if (trial) {
    FullDiskRetrier(options.storage_options.retry_seconds).run(make);
  } else {
    make();
    locks_.emplace_back(folder);
  }
  return folder;
}

RunFolder RunWriter::open_run(const FitOptions& options, bool trial) {
  RunFolder storage =
      open(options.storage ? *options.storage : make_temporary_folder(), options, trial);
  if (trial) return storage;
  const std::string path = options.resume ? latest_run_in(storage) : next_run_in(storage);
  return path == storage.path() ? storage : open(path, options, trial);
}

void RunWriter::flush(bool wait) {
  writes_.add([this] { journal_.flush(); });
  if (wait) writes_.finish();
}

void RunWriter::write_later(std::function<void()> write) {
  flush(/*wait=*/false);
  writes_.add(std::move(write));
}

void RunWriter::maintain() {
  const bool writable = writes_.idle();
  const bool renewable = renewals_.idle();
  if (since_upkeep_.seconds() < 1) return;
  since_upkeep_.lap();
  if (writable) flush(/*wait=*/false);
  if (!renewable || !folder_.remote()) return;
  for (RunLock& lock : locks_) renewals_.add([&lock] { lock.renew(); });
}

void RunWriter::close() {
  renewals_.finish();
  writes_.finish();
  journal_.flush();
  for (RunLock& lock : locks_) lock.release();
}

}  // namespace headrace::train
