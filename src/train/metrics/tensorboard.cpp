#include "train/metrics/tensorboard.h"

#include <bit>
#include <string_view>

#include "train/metrics/score.h"

namespace headrace::train::tensorboard {
namespace {

template <typename T>
std::string little_endian(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

// A field starts with its number, and three bits that say how its value is written.

std::string field(uint64_t number, int64_t value) {
  return varint(number << 3) + varint(value);
}
std::string field(uint64_t number, double value) {
  return varint((number << 3) | 1) + little_endian(value);
}
std::string field(uint64_t number, std::string_view bytes) {
  return varint((number << 3) | 2) + varint(bytes.size()).append(bytes);
}
std::string field(uint64_t number, float value) {
  return varint((number << 3) | 5) + little_endian(value);
}

/// CRC-32C, rotated and offset as the format asks.
std::string masked_checksum(std::string_view bytes) {
  uint32_t sum = ~0U;
  for (const char byte : bytes) {
    sum ^= static_cast<uint8_t>(byte);
    for (int bit = 0; bit < 8; ++bit) sum = (sum >> 1) ^ ((sum & 1) * 0x82F63B78);
  }
  return little_endian(std::rotr(~sum, 15) + 0xA282EAD8U);
}

std::string record(double unix_seconds, const std::string& content) {
  const std::string event = field(1, unix_seconds) + content;
  const std::string length = little_endian<uint64_t>(event.size());
  return length + masked_checksum(length) + event + masked_checksum(event);
}

}  // namespace

std::string file_header(double unix_seconds) {
  return record(unix_seconds, field(3, "brain.Event:2"));
}

std::string scalars(const Metrics& metrics, int64_t step, double unix_seconds) {
  std::string summary;
  for (const auto& [name, metric] : metrics) {
    const std::optional<double> number = number_of(metric);
    if (number && name != "step")
      summary += field(1, field(1, name) + field(2, static_cast<float>(*number)));
  }
  return summary.empty() ? "" : record(unix_seconds, field(2, step) + field(5, summary));
}

}  // namespace headrace::train::tensorboard
