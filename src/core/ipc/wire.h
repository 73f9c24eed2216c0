#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>

#include "headrace/error.h"
#include "headrace/fields.h"

/// Values as bytes, between processes of one build. Nothing is stored this way. A struct takes part
/// through `HEADRACE_FIELDS`.
namespace headrace::inline core::wire {

template <typename T>
concept Scalar = std::is_arithmetic_v<T> || std::is_enum_v<T>;

class Writer {
 public:
  template <typename... Values>
  void operator()(const Values&... values) {
    (put(values), ...);
  }

  std::string bytes;

 private:
  template <typename T>
  void put(const T& value) {
    if constexpr (Scalar<T>) {
      bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else if constexpr (std::is_same_v<T, std::string>) {
      put(value.size());
      bytes += value;
    } else if constexpr (requires { value.has_value(); }) {
      put(value.has_value());
      if (value) put(*value);
    } else if constexpr (requires { value.index(); }) {
      put(value.index());
      std::visit([this](const auto& held) { this->put(held); }, value);
    } else if constexpr (requires { value.second; }) {
      (*this)(value.first, value.second);
    } else if constexpr (requires { value.begin(); }) {
      put(value.size());
      for (const auto& item : value) put(item);
    } else if constexpr (!std::is_empty_v<T>) {
      for_each_member<T>([&](const auto& member) { this->put(value.*member.pointer); });
    }
  }
};

class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  template <typename... Values>
  void operator()(Values&... values) {
    (get(values), ...);
  }

  template <typename T>
  T read() {
    T value{};
    get(value);
    return value;
  }

 private:
  std::string_view take(size_t size) {
    if (size > rest_.size()) throw Error("a message between two processes is cut short");
    return std::exchange(rest_, rest_.substr(size)).substr(0, size);
  }

  template <typename... Kinds>
  void get_variant(std::variant<Kinds...>& value) {
    auto index = read<size_t>();
    if (index >= sizeof...(Kinds)) throw Error("a message between two processes is unknown");
    ((index-- == 0 ? void(value = read<Kinds>()) : void()), ...);
  }

  template <typename T>
  void get(T& value) {
    if constexpr (Scalar<T>) {
      std::memcpy(&value, take(sizeof value).data(), sizeof value);
    } else if constexpr (std::is_same_v<T, std::string>) {
      value = take(read<size_t>());
    } else if constexpr (requires { value.has_value(); }) {
      if (read<bool>()) value = read<typename T::value_type>();
    } else if constexpr (requires { value.index(); }) {
      get_variant(value);
    } else if constexpr (requires { typename T::mapped_type; }) {
      for (auto count = read<size_t>(); count > 0; --count)
        get(value[read<typename T::key_type>()]);
    } else if constexpr (requires { value.begin(); }) {
      for (auto count = read<size_t>(); count > 0; --count) get(value.emplace_back());
    } else if constexpr (!std::is_empty_v<T>) {
      for_each_member<T>([&](const auto& member) { this->get(value.*member.pointer); });
    }
  }

  std::string_view rest_;
};

template <typename T>
std::string encode(const T& value) {
  Writer writer;
  writer(value);
  return std::move(writer.bytes);
}

template <typename T>
T decode(std::string_view bytes) {
  return Reader(bytes).read<T>();
}

}  // namespace headrace::inline core::wire
