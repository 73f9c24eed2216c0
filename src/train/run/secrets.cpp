#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <span>

#include "core/fingerprint.h"
#include "core/lower_case.h"
#include "headrace/program_info.h"
#include "train/metrics/metric_text.h"
#include "train/metrics/metrics_json.h"
#include "train/metrics/score.h"

namespace headrace {
namespace {

constexpr std::string_view kHiddenPrefix = "<hidden ";

/// A number is hidden only under the first few, since `max_tokens` and `key_dim` are settings.
constexpr size_t kWordsForNumbers = 3;
constexpr std::array<std::string_view, 17> kSecretWords = {
    "password", "passwd", "secret",     "pass",          "passphrase", "pwd",
    "pw",       "token",  "credential", "key",           "auth",       "cookie",
    "dsn",      "bearer", "webhook",    "authorization", "signature"};

bool is_digit(unsigned char letter) {
  return std::isdigit(letter) != 0;
}

/// Returns the longest pieces of `text` that consist of letters, digits and `joiners`.
std::vector<std::string> runs_in(std::string_view text, std::string_view joiners = {}) {
  std::vector<std::string> runs(1);
  for (const char letter : text) {
    if (std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
        joiners.find(letter) != std::string_view::npos) {
      runs.back() += letter;
    } else if (!runs.back().empty()) {
      runs.emplace_back();
    }
  }
  return runs;
}

/// Whether a word of `text` ends with one of `endings`, as "apiKey" and "db_secrets2" do.
bool has_word(const std::string& text, std::span<const std::string_view> endings) {
  return std::ranges::any_of(runs_in(lower_case(text)), [&](std::string word) {
    while (!word.empty() && is_digit(word.back())) word.pop_back();
    return std::ranges::any_of(endings, [&](std::string_view ending) {
      return word.ends_with(ending) || word.ends_with(std::string(ending) + 's');
    });
  });
}

/// Whether `text` has the form of a generated key, or of an address that can carry one.
bool looks_secret(const std::string& text) {
  constexpr size_t kMaxBytes = 200;
  if (text.size() > kMaxBytes || text.find_first_of("@?=") != std::string::npos) return true;
  const auto is_code = [](const std::string& run) {
    return run.size() >= 16 && std::ranges::any_of(run, is_digit);
  };
  const auto is_long = [](const std::string& run) {
    return run.size() >= 32 && !run.starts_with('/') && std::ranges::any_of(run, is_digit);
  };
  return std::ranges::any_of(runs_in(text), is_code) ||
         std::ranges::any_of(runs_in(text, "-+/"), is_long) || has_word(text, kSecretWords);
}

bool may_be_secret(const std::string& key, const Metric& value) {
  if (train::number_of(value))
    return has_word(key, std::span(kSecretWords).first(kWordsForNumbers));
  const std::string text = train::in_full(value);
  if (text.empty() || text.starts_with(kHiddenPrefix)) return false;
  if (text == "true" || text == "false" || text == "null") return false;
  return has_word(key, kSecretWords) || looks_secret(text);
}

}  // namespace

Metrics without_secrets(const Metrics& config) {
  // The values take the form in which they come back from the journal, so that the two compare.
  Metrics recorded =
      train::metrics_from_json(train::Json::parse(train::dump(train::metrics_to_json(config))));
  for (auto& [key, value] : recorded) {
    if (!may_be_secret(key, value)) continue;
    value = fmt::format("{}{:.5}>", kHiddenPrefix, Fingerprint().add(train::in_full(value)).hex());
  }
  return recorded;
}

}  // namespace headrace
