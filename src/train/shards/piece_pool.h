#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "train/collective/communicator.h"

namespace headrace::train {

/// All buffers of one sharded state, wherever in the group they are and however they were cut. Each
/// rank takes from it the pieces that it needs. Every method is a collective.
class PiecePool {
 public:
  /// `own` is what this rank brings. If ranks bring different bytes for a piece, the lowest counts.
  PiecePool(Communicator& communicator, int64_t rank, std::vector<SavedBuffer> own);

  /// Returns the buffers that are not pieces of tensors.
  std::vector<SavedBuffer> take_others();

  /// A piece that this rank has brought is shared, and not copied. The others get their memory from
  /// `spare` if they can.
  std::vector<SavedBuffer> take(std::span<const WantedPiece> wanted,
                                std::vector<SavedBuffer>& spare);

 private:
  /// One box of a buffer, and the ranks that have it, each with its index there.
  struct Offer {
    BufferInfo info;
    std::map<int64_t, size_t> holders;
  };

  void add(int64_t rank, size_t index, BufferInfo info);
  [[nodiscard]] std::pair<int64_t, size_t> holder_of(const Offer& offer) const;

  Communicator& communicator_;
  int64_t rank_;
  std::vector<SavedBuffer> own_;
  std::map<std::string, std::vector<Offer>> offers_;
};

}  // namespace headrace::train
