#pragma once

#include <cstdint>
#include <memory>

#include "storage/file_system.h"

namespace headrace::storage {

/// Lifts the limit that `inner` has on a file's size. A file of `segment_bytes` or more goes on in
/// "<path>.segment-1", "<path>.segment-2" and so on, and ends with the first segment that is not
/// full. Smaller files are stored as they are.
///
/// The first segment is committed last, so a new file still appears whole or never. Replacing one
/// segmented file with another is not atomic. The segments of a file that was never committed are
/// listed as files of their own, so that removing a folder finds them.
std::shared_ptr<const FileSystem> with_segments(std::shared_ptr<const FileSystem> inner,
                                                int64_t segment_bytes);

}  // namespace headrace::storage
