#pragma once

#include <cstdint>
#include <memory>

#include "shuffle/row_provider.h"

namespace headrace {

// Random access over a network: rows are fetched one by one, hundreds at a time, well before the
// threads that decode them come for them.

int64_t least_read_ahead_bytes(const Feed& feed, const Schedule& schedule);

std::unique_ptr<Supplier> read_ahead_supplier(Feed feed, const Schedule& schedule,
                                              const Resources& resources, Meter& meter);

}  // namespace headrace
