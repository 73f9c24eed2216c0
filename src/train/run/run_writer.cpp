#include "train/run/run_writer.h"

#include "train/run/temporary_folder.h"

namespace headrace::train {

RunWriter::RunWriter(const FitOptions& options, const std::optional<TrialOptions>& trial)
    : durable_(trial ? trial->durable : options.storage.has_value()),
      folder_(options.storage ? *options.storage : make_temporary_folder(), options.storage_options,
              durable_ ? storage::Durability::kFlushed : storage::Durability::kCached,
              options.private_files ? storage::Access::kOwner : storage::Access::kByUmask),
      journal_(folder_) {
  const unsigned mode = options.private_files ? 0700 : 0777;
  // The parents of a trial's folder belong to the search. Those of any other run's are the user's,
  // and follow the umask.
  if (!folder_.remote()) storage::make_folders(folder_.path(), mode, trial ? mode : 0777);
  if (!trial) lock_.emplace(folder_);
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
  if (renewable && lock_ && folder_.remote()) renewals_.add([this] { lock_->renew(); });
}

void RunWriter::close() {
  renewals_.finish();
  writes_.finish();
  journal_.flush();
  if (lock_) lock_->release();
}

}  // namespace headrace::train
