#include <algorithm>
#include <deque>
#include <utility>

#include "core/arithmetic.h"
#include "train/checkpoint/saved_state.h"
#include "train/collective/communicator.h"

// Moves bytes between any pairs of ranks. What a rank sends is one stream, in the order of its
// peers. In each round, all ranks pass on the next stretch of their streams.
namespace headrace::train {
namespace {

constexpr int64_t kNetworkRoundBytes = 8 * kMiB;

/// Goes through parcels from the first byte to the last.
class ParcelStream {
 public:
  void add(const Parcel& parcel) {
    if (parcel.size > 0) parcels_.push_back(&parcel);
  }

  void copy(std::span<std::byte> bytes) {
    while (!bytes.empty()) {
      if (parcels_.empty()) throw Error("a rank has sent more bytes than were asked for");
      const Parcel& parcel = *parcels_.front();
      const int64_t size = std::min<int64_t>(std::ssize(bytes), parcel.size - offset_);
      parcel.copy(offset_, bytes.first(size));
      bytes = bytes.subspan(size);
      offset_ = (offset_ + size) % parcel.size;
      if (offset_ == 0) parcels_.pop_front();
    }
  }

 private:
  std::deque<const Parcel*> parcels_;
  int64_t offset_ = 0;
};

/// The part of `range` that lies in `round`, counted from the round's start.
Range within(Range range, Range round) {
  const auto clamped = [&](int64_t at) { return std::clamp(at, round.begin, round.end); };
  return {clamped(range.begin) - round.begin, clamped(range.end) - round.begin};
}

}  // namespace

void Communicator::exchange(std::span<const Parcel> sends, std::span<const Parcel> receives) {
  std::map<int64_t, ParcelStream> streams;
  for (const Parcel& parcel : receives) streams[parcel.peer].add(parcel);
  send_parcels(sends, [&](int64_t peer, std::span<std::byte> bytes) { streams[peer].copy(bytes); });
}

std::map<int64_t, std::string> Communicator::exchange_bytes(
    const std::map<int64_t, std::string>& messages) {
  std::vector<Parcel> sends;
  sends.reserve(messages.size());
  for (const auto& message : messages) {
    sends.push_back({message.first, std::ssize(message.second),
                     [&message](int64_t offset, std::span<std::byte> out) {
                       message.second.copy(reinterpret_cast<char*>(out.data()), out.size(), offset);
                     }});
  }
  std::map<int64_t, std::string> received;
  send_parcels(sends, [&](int64_t peer, std::span<std::byte> bytes) {
    received[peer].append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  });
  return received;
}

void Communicator::send_parcels(std::span<const Parcel> sends, const Arrive& arrive) {
  std::multimap<int64_t, const Parcel*> by_peer;
  for (const Parcel& parcel : sends) by_peer.emplace(parcel.peer, &parcel);
  ParcelStream stream;
  std::map<int64_t, Range> outgoing;
  int64_t total = 0;
  for (const auto& [peer, parcel] : by_peer) {
    stream.add(*parcel);
    outgoing.try_emplace(peer, Range{total, total}).first->second.end += parcel->size;
    total += parcel->size;
  }
  const auto all = all_gather({CollectiveKind::kShards, wire::encode(outgoing), total});
  std::vector<Range> incoming;
  incoming.reserve(all.size());
  for (const GatherPayload& part : all) {
    incoming.push_back(wire::decode<std::map<int64_t, Range>>(part.body)[rank_]);
  }

  const int64_t longest = std::ranges::max_element(all, {}, &GatherPayload::rows)->rows;
  const int64_t round_bytes = group_ ? SharedMemoryGroup::kSlotBytes : kNetworkRoundBytes;
  Staging staging;
  for (int64_t start = 0; start < longest; start += round_bytes) {
    const DriverClient::Waiting waiting(driver_);
    const Range round{start, start + round_bytes};
    Round parts{.sent = std::vector<int64_t>(all.size()),
                .sent_bytes = within({0, total}, round).end};
    for (const auto& [peer, range] : outgoing) parts.sent.at(peer) = within(range, round).size();
    for (const Range range : incoming) parts.received.push_back(within(range, round));
    run_round(parts, staging, [&](std::span<std::byte> out) { stream.copy(out); }, arrive);
  }
}

void Communicator::run_round(const Round& round, Staging& staging,
                             const std::function<void(std::span<std::byte>)>& fill,
                             const Arrive& arrive) {
  const auto pick = [&](int64_t peer, std::byte* theirs) {
    const Range range = round.received[peer];
    if (range.size() > 0) arrive(peer, std::span(theirs + range.begin, range.size()));
  };
  if (group_) {
    return group_->share([&](std::byte* own) { fill(std::span(own, round.sent_bytes)); }, pick);
  }
  const auto room = [](SavedBuffer& buffer, int64_t size) {
    if (!buffer.data || buffer.info.size < size) {
      buffer = {{.size = size}, allocate_state_memory(size)};
    }
    return SavedBuffer{{.size = size}, buffer.data};
  };
  const SavedBuffer sent = room(staging.sent, round.sent_bytes);
  fill(sent.bytes());
  if (!all_to_all_) {
    std::vector<std::string> all =
        all_gather_({reinterpret_cast<const char*>(sent.data.get()), sent.bytes().size()});
    for (int64_t peer = 0; peer < std::ssize(all); ++peer) {
      pick(peer, reinterpret_cast<std::byte*>(all[peer].data()));
    }
    return;
  }
  std::vector<int64_t> sizes;
  int64_t bytes = 0;
  for (const Range range : round.received) bytes += sizes.emplace_back(range.size());
  const SavedBuffer received = room(staging.received, bytes);
  all_to_all_(sent, round.sent, received, sizes);
  std::span<std::byte> rest = received.bytes();
  for (int64_t peer = 0; peer < std::ssize(sizes); ++peer) {
    if (sizes[peer] > 0) arrive(peer, rest.first(sizes[peer]));
    rest = rest.subspan(sizes[peer]);
  }
}

}  // namespace headrace::train
