#include "train/shards/piece_pool.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/fail.h"
#include "core/ipc/wire.h"
#include "train/checkpoint/saved_state.h"
#include "train/shards/boxes.h"

namespace headrace::train {
namespace {

struct PieceRequest {
  size_t index = 0;  ///< Among the buffers that the asked rank has brought.
  Box box;
};
HEADRACE_FIELDS(PieceRequest, index, box)

/// A buffer that is no piece counts as a whole row of bytes.
Box box_of(const BufferInfo& info) {
  return info.piece ? info.piece->box : Box{{0}, {info.size}};
}

int64_t item_bytes_of(const BufferInfo& info) {
  return info.piece ? info.piece->item_bytes : 1;
}

/// Makes a parcel that reads the `box` within `buffer`, or writes it.
Parcel parcel_of(int64_t peer, const SavedBuffer& buffer, const Box& box, bool writes) {
  const int64_t item_bytes = item_bytes_of(buffer.info);
  return {peer, volume_of(box) * item_bytes,
          [=, data = buffer.data, outer = box_of(buffer.info)](int64_t offset,
                                                               std::span<std::byte> bytes) {
            for_each_stretch(outer, box, item_bytes, offset, std::ssize(bytes),
                             [&](int64_t there, int64_t here, int64_t size) {
                               writes ? std::memcpy(data.get() + there, &bytes[here], size)
                                      : std::memcpy(&bytes[here], data.get() + there, size);
                             });
          }};
}

void copy_box(const SavedBuffer& from, const SavedBuffer& to, const Box& box) {
  const Parcel source = parcel_of(0, from, box, /*writes=*/false);
  for_each_stretch(box_of(to.info), box, item_bytes_of(to.info), 0, source.size,
                   [&](int64_t there, int64_t here, int64_t size) {
                     source.copy(here, to.bytes().subspan(there, size));
                   });
}

}  // namespace

PiecePool::PiecePool(Communicator& communicator, int64_t rank, std::vector<SavedBuffer> own)
    : communicator_(communicator), rank_(rank), own_(std::move(own)) {
  const auto all =
      communicator.all_gather({CollectiveKind::kTransfer, wire::encode(infos_of(own_))});
  for (int64_t holder = 0; holder < std::ssize(all); ++holder) {
    auto infos = wire::decode<std::vector<BufferInfo>>(all[holder].body);
    for (size_t index = 0; index < infos.size(); ++index) {
      add(holder, index, std::move(infos[index]));
    }
  }
}

void PiecePool::add(int64_t rank, size_t index, BufferInfo info) {
  std::vector<Offer>& offers = offers_[info.name];
  const auto found = std::ranges::find_if(offers, [&](const Offer& offer) {
    return !info.piece || info.piece->replicated || box_of(offer.info) == box_of(info);
  });
  if (found == offers.end()) {
    offers.push_back({std::move(info), {{rank, index}}});
  } else if (found->info == info) {
    found->holders.emplace(rank, index);
  }
}

/// The ranks that lack a piece spread their requests over those that have it.
std::pair<int64_t, size_t> PiecePool::holder_of(const Offer& offer) const {
  const auto own = offer.holders.find(rank_);
  if (own != offer.holders.end()) return *own;
  return *std::next(offer.holders.begin(), rank_ % std::ssize(offer.holders));
}

std::vector<SavedBuffer> PiecePool::take_others() {
  std::vector<WantedPiece> wanted;
  for (const auto& [name, offers] : offers_) {
    if (!offers[0].info.piece) wanted.push_back({name, box_of(offers[0].info)});
  }
  std::vector<SavedBuffer> none;
  return take(wanted, none);
}

std::vector<SavedBuffer> PiecePool::take(std::span<const WantedPiece> wanted,
                                         std::vector<SavedBuffer>& spare) {
  std::vector<SavedBuffer> taken;
  std::vector<size_t> newly_cut;
  std::vector<Parcel> receives;
  std::map<int64_t, std::vector<PieceRequest>> requests;
  for (const auto& [name, box] : wanted) {
    const auto found = offers_.find(name);
    if (found == offers_.end()) fail<DataError>("the run's state lacks '{}'", name);
    const std::vector<Offer>& offers = found->second;
    const auto equal = std::ranges::find(offers, box, [](auto& it) { return box_of(it.info); });
    if (equal != offers.end() && equal->holders.contains(rank_)) {
      taken.push_back(own_[equal->holders.at(rank_)]);
      continue;
    }
    BufferInfo info = (equal != offers.end() ? *equal : offers[0]).info;
    if (equal == offers.end()) {
      newly_cut.push_back(taken.size());
      info.piece.value().box = box;
      info.size = volume_of(box) * item_bytes_of(info);
    }
    const SavedBuffer& buffer = taken.emplace_back(info, take_state_memory(spare, info.size));
    int64_t covered = 0;
    for (const Offer& offer : offers) {
      const Box common = intersection_of(box, box_of(offer.info));
      if (volume_of(common) == 0) continue;
      covered += volume_of(common);
      const auto [holder, index] = holder_of(offer);
      if (holder == rank_) {
        copy_box(own_[index], buffer, common);
        continue;
      }
      requests[holder].push_back({index, common});
      receives.push_back(parcel_of(holder, buffer, common, /*writes=*/true));
    }
    if (covered != volume_of(box)) fail<DataError>("the pieces of '{}' do not make it whole", name);
  }

  std::vector<Parcel> sends;
  for (const auto& [asker, asked] : communicator_.exchange_values(requests)) {
    for (const PieceRequest& request : asked) {
      sends.push_back(parcel_of(asker, own_.at(request.index), request.box, /*writes=*/false));
    }
  }
  communicator_.exchange(sends, receives);
  for (const size_t index : newly_cut)
    taken[index].info.digest = memory_digest(taken[index].bytes());
  return taken;
}

}  // namespace headrace::train
