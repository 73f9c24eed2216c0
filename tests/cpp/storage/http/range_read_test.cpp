#include "storage/http/range_read.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "core/column/cells.h"
#include "core/random.h"

namespace headrace::storage {
namespace {

constexpr std::string_view kAlphabet = "abcdefghijklmnopqrstuvwxyz";

/// Sends bytes `first` to `end` of the alphabet, three at a time.
HttpResponse answer_with(HttpRequest& request, int status, std::string headers, int64_t first,
                         int64_t end) {
  HttpResponse response{.status = status, .headers = std::move(headers)};
  response.read_extent();
  for (bool wanted = true; wanted && first < end; first += 3) {
    const auto piece = cell_of(kAlphabet.substr(first, std::min<int64_t>(3, end - first)));
    wanted = request.receive(response, piece);
    response.received_bytes += std::ssize(piece);
  }
  return response;
}

std::string read_letters(int64_t offset, int64_t bytes,
                         const std::function<HttpResponse(HttpRequest&)>& send) {
  std::string text(bytes, '?');
  const bool read = read_range({"letters", std::ssize(kAlphabet)}, offset,
                               std::as_writable_bytes(std::span(text)), 20, send);
  return read ? text : "too far";
}

TEST(RangeRead, AnyAnswerThatHoldsTheFirstWantedByteGivesTheRightBytes) {
  Random random(1);
  const auto between = [&](int64_t low, int64_t high) {
    return static_cast<int64_t>(
        random.uniform(static_cast<double>(low), static_cast<double>(high)));
  };
  for (int i = 0; i < 500; ++i) {
    const int64_t offset = between(0, 26);
    const int64_t bytes = between(1, 27 - offset);
    const auto send = [&](HttpRequest& request) {
      const int64_t asked = std::stoll(request.headers.at(0).substr(13));
      const int64_t first = between(0, asked + 1);
      const int64_t end = between(asked + 1, 27);
      return answer_with(request, 206,
                         fmt::format("Content-Range: bytes {}-{}/26\r\n", first, end - 1), first,
                         end);
    };
    EXPECT_EQ(read_letters(offset, bytes, send), kAlphabet.substr(offset, bytes));
  }
}

TEST(RangeRead, AWholeFileServesIfLittleOfItIsUnwanted) {
  const auto send = [](HttpRequest& request) { return answer_with(request, 200, "", 0, 26); };
  EXPECT_EQ(read_letters(10, 6, send), "klmnop");
  EXPECT_EQ(read_letters(10, 5, send), "too far");
}

TEST(RangeRead, AnotherRangeOrSizeIsAnError) {
  for (const char* header : {"Content-Range: bytes 5-9/26", "Content-Range: bytes 4-9/27", ""}) {
    const auto send = [&](HttpRequest& request) {
      return answer_with(request, 206, header, 4, 10);
    };
    EXPECT_THROW(read_letters(4, 6, send), IoError) << header;
  }
  const auto shorter = [](HttpRequest& request) { return answer_with(request, 200, "", 0, 25); };
  EXPECT_THROW(read_letters(0, 20, shorter), IoError);
}

}  // namespace
}  // namespace headrace::storage
