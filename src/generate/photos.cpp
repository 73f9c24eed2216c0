#include <optional>
#include <string>

#include "core/fail.h"
#include "core/host.h"
#include "core/progress.h"
#include "core/random.h"
#include "core/thread/parallel_for.h"
#include "generate/photo_image.h"
#include "headrace/generate.h"
#include "storage/file_system.h"

namespace headrace {
namespace {

// Adds leading zeros, so that names sort as numbers do and a class's label is its number.
std::string padded(int64_t index, int64_t count) {
  return fmt::format("{:0{}}", index, fmt::formatted_size("{}", count - 1));
}

}  // namespace

void generate_photos(const std::string& folder, const SyntheticPhotos& photos) {
  if (photos.num_classes < 1) {
    fail<ArgumentError>("photos need at least 1 class, not {}", photos.num_classes);
  }
  if (photos.num_photos < photos.num_classes) {
    fail<ArgumentError>("{} photos cannot fill {} classes; ask for more photos, or fewer classes",
                        photos.num_photos, photos.num_classes);
  }
  const std::string root = storage::writable_path(folder);
  const auto files = storage::file_system_for(root);
  const std::optional<storage::FileInfo> found = files->stat(root);
  if (found && (!found->folder || !files->list(root, true).empty())) {
    fail<IoError>("{} is not an empty folder; name a new or empty one for the photos", root);
  }

  Progress progress("Generating photos", photos.num_photos, "photos");
  const int threads = photos.threads > 0 ? photos.threads : usable_cpus();
  parallel_for(photos.num_photos, threads, [&](int64_t index, int /*worker*/) {
    const auto label = static_cast<int>(index % photos.num_classes);
    const auto jpeg = generate::synthetic_photo(label, photos.longer_side_pixels,
                                                Random(make_key(photos.seed, index)));
    const auto file = files->create(fmt::format("{}/class_{}/photo_{}.jpg", root,
                                                padded(label, photos.num_classes),
                                                padded(index, photos.num_photos)));
    file->write(jpeg);
    file->commit();
    progress.add(1);
  });
}

}  // namespace headrace
