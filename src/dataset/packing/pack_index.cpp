#include "dataset/packing/pack_index.h"

#include <algorithm>
#include <numeric>

#include "core/column/cells.h"
#include "core/fail.h"
#include "core/fingerprint.h"
#include "core/host.h"
#include "core/thread/parallel_for.h"
#include "dataset/packing/best_fit.h"

namespace headrace::dataset {

std::string PackRule::text() const {
  return fmt::format("{} {} {} {}", length, fmt::underlying(method), fmt::underlying(too_long),
                     separated);
}

/// The arrays of an index, or of one of its groups.
struct PackIndex::Parts {
  TokenCounts counts;
  std::vector<Group> groups;
  std::vector<Pack> packs;
  std::vector<uint32_t> members;

  /// A pack's place follows from the lengths before it, so only the very last one is padded.
  void join(int64_t length, std::span<const uint32_t> lengths) {
    for (int64_t document = 0; document < std::ssize(lengths); ++document) {
      int pieces = 0;
      for (uint32_t offset = 0; offset < lengths[document]; ++pieces) {
        if (packs.empty() || packs.back().tokens == length) packs.push_back({document, offset});
        const auto tokens = static_cast<uint32_t>(
            std::min<int64_t>(lengths[document] - offset, length - packs.back().tokens));
        packs.back().tokens += tokens;
        offset += tokens;
      }
      counts.split_documents += pieces > 1 ? 1 : 0;
    }
    packs.push_back({std::ssize(lengths)});
  }

  /// Each pack comes at the place of its longest document. In the order in which best fit opens
  /// them, the packs would be sorted by the length of their documents.
  void fit_group(const PackRule& rule, std::span<const uint32_t> lengths) {
    const auto length = static_cast<uint32_t>(rule.length);
    const bool splits = rule.too_long == TooLong::kSplit;
    std::vector<uint32_t> documents;
    std::vector<uint32_t> sizes;  // Of a split document, only the last piece is an item.
    for (uint32_t document = 0; document < lengths.size(); ++document) {
      const uint32_t tokens = lengths[document];
      if (tokens == 0) continue;
      if (tokens > length) ++(splits ? counts.split_documents : counts.truncated_documents);
      documents.push_back(document);
      sizes.push_back(splits ? ((tokens - 1) % length) + 1 : std::min(tokens, length));
    }
    const std::vector<uint32_t> bins = best_fit_bins(sizes, length);
    std::vector<uint32_t> items_in(bins.size());
    for (const uint32_t bin : bins) ++items_in[bin];
    std::vector<size_t> pack_of(bins.size());
    for (size_t item = 0; item < bins.size(); ++item) {
      const uint32_t whole = splits ? lengths[documents[item]] - sizes[item] : 0;
      for (uint32_t offset = 0; offset < whole; offset += length) {
        packs.push_back({std::ssize(members), offset, length});
        members.push_back(documents[item]);
      }
      if (items_in[item] == 0) continue;
      pack_of[item] = packs.size();
      members.resize(members.size() + items_in[item]);
      packs.push_back({std::ssize(members), splits ? Pack::kLastPieces : 0});
    }
    // Each pack is filled from its end, which leaves `first` at its start.
    for (size_t item = bins.size(); item-- > 0;) {
      Pack& pack = packs[pack_of[bins[item]]];
      members[--pack.first] = documents[item];
      pack.tokens += sizes[item];
    }
  }

  /// The last packs of a group are the emptiest, so short documents make larger groups.
  void cut_groups(int64_t length, std::span<const uint32_t> lengths) {
    constexpr int64_t kGroupDocuments = 4096;
    constexpr int64_t kMaxGroupDocuments = 64 * kGroupDocuments;
    constexpr int64_t kGroupPacks = 256;
    groups = {{}};
    int64_t tokens = 0;
    for (int64_t end = 1; end < std::ssize(lengths); ++end) {
      tokens += lengths[end - 1];
      const int64_t documents = end - groups.back().first_document;
      if (documents < (tokens < kGroupPacks * length ? kMaxGroupDocuments : kGroupDocuments))
        continue;
      groups.push_back({end});
      tokens = 0;
    }
    groups.push_back({std::ssize(lengths)});
  }

  void fit(const PackRule& rule, std::span<const uint32_t> lengths) {
    cut_groups(rule.length, lengths);
    std::vector<Parts> parts(groups.size() - 1);
    parallel_for(std::ssize(parts), usable_cpus(), [&](int64_t i, int /*worker*/) {
      parts[i].fit_group(
          rule, lengths.first(groups[i + 1].first_document).subspan(groups[i].first_document));
    });
    for (size_t i = 0; i < parts.size(); ++i) {
      const Parts part = std::move(parts[i]);
      for (const Pack& pack : part.packs) packs.emplace_back(pack).first += std::ssize(members);
      members.insert(members.end(), part.members.begin(), part.members.end());
      groups[i + 1].first_pack = std::ssize(packs);
      counts.split_documents += part.counts.split_documents;
      counts.truncated_documents += part.counts.truncated_documents;
    }
    packs.push_back({std::ssize(members)});
  }
};

Buffer PackIndex::build(const PackRule& rule, std::span<const uint32_t> lengths) {
  Parts parts;
  rule.method == PackMethod::kJoin ? parts.join(rule.length, lengths) : parts.fit(rule, lengths);
  TokenCounts& counts = parts.counts;
  counts.rows = std::ssize(parts.packs) - 1;
  counts.documents = std::ssize(lengths);
  for (const Pack& pack : parts.packs) counts.tokens += pack.tokens;
  counts.padding = (counts.rows * rule.length) - counts.tokens;
  counts.dropped_tokens =
      std::accumulate(lengths.begin(), lengths.end(), int64_t{0}) - counts.tokens;
  const Header header{counts, hash_bytes(std::as_bytes(lengths)), std::ssize(parts.groups),
                      std::ssize(parts.members)};
  const std::vector<Cell> arrays = {
      std::as_bytes(std::span(&header, 1)), std::as_bytes(std::span(parts.groups)),
      std::as_bytes(std::span(parts.packs)), std::as_bytes(std::span(parts.members))};
  int64_t size = 0;
  for (const Cell array : arrays) size += std::ssize(array);
  Buffer bytes = allocate_buffer(size);
  std::byte* to = bytes.data();
  for (const Cell array : arrays) to = std::ranges::copy(array, to).out;
  return bytes;
}

PackIndex::PackIndex(Buffer bytes) : bytes_(std::move(bytes)) {
  int64_t used = 0;
  const auto next = [&]<typename T>(std::span<const T>& array, int64_t count) {
    if (count < 0 || count > (bytes_.size() - used) / int64_t{sizeof(T)})
      fail<IoError>("a cached index of packs is damaged; run `headrace cache clear`");
    array = bytes_.slice(used, count * int64_t{sizeof(T)}).as<const T>();
    used += static_cast<int64_t>(array.size_bytes());
  };
  std::span<const Header> header;
  next(header, 1);
  header_ = header.front();
  next(groups_, header_.groups);
  next(packs_, header_.counts.rows + 1);
  next(members_, header_.members);
}

Range PackIndex::scope(int64_t id) const {
  if (groups_.empty())
    return {packs_[id].first, packs_[id + 1].first + (packs_[id + 1].offset > 0 ? 1 : 0)};
  const auto next = std::ranges::upper_bound(groups_, id, {}, &Group::first_pack);
  return {std::prev(next)->first_document, next->first_document};
}

void PackIndex::add_documents(int64_t id, std::vector<int64_t>& documents) const {
  const Range ids = scope(id);
  if (groups_.empty()) {
    for (int64_t document = ids.begin; document < ids.end; ++document)
      documents.push_back(document);
    return;
  }
  for (int64_t member = packs_[id].first; member < packs_[id + 1].first; ++member)
    documents.push_back(ids.begin + members_[member]);
}

}  // namespace headrace::dataset
