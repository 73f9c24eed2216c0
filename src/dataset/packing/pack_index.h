#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/arithmetic.h"
#include "headrace/buffer.h"
#include "headrace/token_options.h"

// Which tokens a pack holds is part of the order that stored cursors stand for, so the rules here
// must never change.
namespace headrace::dataset {

/// All that decides the packs, apart from the lengths of the documents.
struct PackRule {
  int64_t length = 1;
  PackMethod method = PackMethod::kJoin;
  TooLong too_long = TooLong::kSplit;
  bool separated = false;  ///< Whether each document gets one more token.

  /// Differs for different rules.
  [[nodiscard]] std::string text() const;
};

/// Says which documents each pack holds. It takes 16 bytes for each pack, and with best fit 4 more
/// for each document. Immutable, and cheap to copy.
class PackIndex {
 public:
  struct Pack {
    /// Each document starts at the last multiple of the pack's length that lies within it.
    static constexpr uint32_t kLastPieces = UINT32_MAX;

    /// With kJoin, the id of its first document. Otherwise the place of its first member.
    int64_t first = 0;

    /// Where it starts in its first document, or `kLastPieces`.
    uint32_t offset = 0;
    uint32_t tokens = 0;
  };

  /// Decides the packs, and returns the bytes of their index. `lengths` include the separators.
  static Buffer build(const PackRule& rule, std::span<const uint32_t> lengths);

  /// Throws IoError if the bytes are no whole index.
  explicit PackIndex(Buffer bytes);

  [[nodiscard]] const Buffer& bytes() const { return bytes_; }
  [[nodiscard]] const TokenCounts& counts() const { return header_.counts; }

  /// Differs if the documents have other lengths.
  [[nodiscard]] uint64_t hash() const { return header_.hash; }

  /// It also takes the number of packs, and then gives their end.
  [[nodiscard]] const Pack& pack(int64_t id) const { return packs_[id]; }

  /// Adds the ids of a pack's documents, in ascending order.
  void add_documents(int64_t id, std::vector<int64_t>& documents) const;

  /// A range of ids that has all of a pack's documents. Neither end falls from a pack to the next.
  [[nodiscard]] Range scope(int64_t id) const;

 private:
  struct Header {
    TokenCounts counts;
    uint64_t hash = 0;
    int64_t groups = 0;  ///< With the one that marks the end. kJoin has none.
    int64_t members = 0;
  };

  /// Consecutive documents that best fit packs among themselves.
  struct Group {
    int64_t first_document = 0;
    int64_t first_pack = 0;
  };

  struct Parts;

  Buffer bytes_;
  Header header_;
  std::span<const Group> groups_;
  std::span<const Pack> packs_;
  std::span<const uint32_t> members_;  ///< Each counts documents from the start of its group.
};

}  // namespace headrace::dataset
