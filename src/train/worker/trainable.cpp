#include "headrace/trainable.h"

#include <cmath>

#include "core/fail.h"

namespace headrace {
namespace {

int64_t whole_weight(double weight) {
  if (weight != std::floor(weight)) {
    fail<ArgumentError>("this Trainable takes only whole weights, not {}", weight);
  }
  return std::llround(weight);
}

}  // namespace

void Trainable::snapshot_to_save() {
  snapshot();
  if (!intact()) snapshot();
}

std::vector<StateBuffer> Trainable::save_state() {
  const auto saved = std::make_shared<const std::string>(save());
  const BufferInfo info{.size = std::ssize(*saved),
                        .digest = memory_digest(std::as_bytes(std::span(*saved)))};
  return {{info, [saved](int64_t offset, std::span<std::byte> out) {
             saved->copy(reinterpret_cast<char*>(out.data()), out.size(), offset);
           }}};
}

void Trainable::load_state(std::span<const SavedBuffer> saved) {
  load({reinterpret_cast<const char*>(saved[0].data.get()), saved[0].bytes().size()});
}

std::vector<WantedPiece> Trainable::wanted_pieces(std::span<const SavedBuffer> /*others*/) {
  fail<ArgumentError>("the run's state is sharded, and this Trainable cannot load its pieces");
}

void Trainable::set_weight(double weight) {
  weigh(whole_weight(weight));
}

std::string Trainable::begin_weighted_sync(double weight) {
  return begin_sync(whole_weight(weight));
}

void Trainable::end_weighted_sync(std::span<const std::string> notes, double weight) {
  end_sync(notes, whole_weight(weight));
}

void Trainable::correct_weight(double /*weight*/) {
  fail<StateError>("call weigh before the backward pass of its batch");
}

}  // namespace headrace
