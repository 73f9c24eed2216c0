#pragma once

#include <cstdint>
#include <functional>

#include "headrace/state_buffer.h"

/// The geometry of a tensor's pieces.
namespace headrace::train {

int64_t volume_of(const Box& box);

/// Both must have as many axes. The result is empty if they do not meet.
Box intersection_of(const Box& first, const Box& second);

/// Finds the bytes of `inner` within those of `outer`, which contains it. Both are row-major. For
/// the `size` bytes of `inner` from `offset` on, `visit` gets each stretch that is contiguous in
/// `outer`: its offset there, its offset among those bytes, and its size.
void for_each_stretch(const Box& outer, const Box& inner, int64_t item_bytes, int64_t offset,
                      int64_t size, const std::function<void(int64_t, int64_t, int64_t)>& visit);

}  // namespace headrace::train
