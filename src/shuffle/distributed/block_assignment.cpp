#include "shuffle/distributed/block_assignment.h"

#include <cmath>
#include <numeric>

#include "core/column/cells.h"
#include "core/fingerprint.h"
#include "core/random.h"

namespace headrace::shuffle {

std::vector<size_t> assign_blocks(const std::vector<Range>& parts,
                                  const std::vector<std::string>& hosts,
                                  const std::vector<int64_t>& weights) {
  double rows = 0;
  for (const Range part : parts) rows += static_cast<double>(part.size());
  const auto all_weights =
      static_cast<double>(std::accumulate(weights.begin(), weights.end(), int64_t{0}));
  std::vector<uint64_t> keys;
  std::vector<double> room;
  for (size_t host = 0; host < hosts.size(); ++host) {
    keys.push_back(hash_bytes(cell_of(hosts[host])));
    room.push_back(rows * static_cast<double>(weights[host]) / all_weights);
  }
  // This is weighted rendezvous hashing: each part ranks the hosts by its own draws, and goes to
  // the first that has room.
  std::vector<size_t> owners;
  owners.reserve(parts.size());
  for (const Range part : parts) {
    std::pair<bool, double> best = {false, -INFINITY};
    size_t& owner = owners.emplace_back();
    for (size_t host = 0; host < hosts.size(); ++host) {
      const double draw = std::log1p(-Random(make_key(keys[host], part.begin)).uniform());
      const std::pair merit(room[host] > 0, draw / static_cast<double>(weights[host]));
      if (merit > best) owner = host;
      best = std::max(best, merit);
    }
    room[owner] -= static_cast<double>(part.size());
  }
  return owners;
}

}  // namespace headrace::shuffle
