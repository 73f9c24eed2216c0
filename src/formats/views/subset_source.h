#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "formats/source.h"

namespace headrace::formats {

/// Which ids are kept, as words of 64 bits: bit b of word w stands for id 64 w + b. Thread-safe.
class Selection {
 public:
  virtual ~Selection() = default;

  /// Both also take the word after the last.
  [[nodiscard]] virtual uint64_t word(int64_t index) const = 0;
  [[nodiscard]] virtual int64_t kept_before(int64_t index) const = 0;

  /// The word that holds the kept id with so many others before it.
  [[nodiscard]] virtual int64_t word_holding(int64_t kept) const = 0;

  /// Equal for selections that keep the same ids. It is part of a cursor's fingerprint.
  [[nodiscard]] virtual std::string fingerprint() const = 0;
};

/// The selected rows, in their order and their blocks.
SourcePtr subset_source(SourcePtr origin, std::shared_ptr<const Selection> selection);

}  // namespace headrace::formats
