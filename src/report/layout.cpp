#include "report/layout.h"

#include "train/error_summary.h"
#include "train/metrics/metric_text.h"

namespace headrace::report {

Html section(std::string_view title, const Html& content) {
  return content.source.empty() ? Html()
                                : markup("<section><h2>{}</h2>{}</section>\n", title, content);
}

Html side_by_side(const Html& charts) {
  return charts.source.empty() ? Html() : markup(R"(<div class="charts">{}</div>)", charts);
}

Html left_out(size_t all, size_t shown, std::string_view which) {
  return all <= shown ? Html() : markup("<p>Of {}, only {} are shown: {}.</p>", all, shown, which);
}

Html figure_tile(std::string_view name, std::string_view value) {
  return markup("<div><dt>{}</dt><dd>{}</dd></div>", name, value);
}

Html long_text(const std::string& text) {
  if (text.find('\n') == std::string::npos) return escape(text);
  return markup("<details><summary>{}</summary><pre>{}</pre></details>",
                train::summarize_error(text), text);
}

Html table(std::string_view id, std::span<const std::string> headings, const Html& rows) {
  if (rows.source.empty()) return {};
  Html head;
  for (const std::string& heading : headings) head += markup("<th>{}", heading);
  return markup(R"(<div class="table"><table id="{}"><tr>{}{}</table></div>)", id, head, rows);
}

Html table(std::string_view id, std::initializer_list<std::string> headings, const Html& rows) {
  return table(id, std::span(headings), rows);
}

Html value_text(const Metric& value) {
  const std::string text = train::to_string(value);
  const std::string start = shortened(text, 100);
  if (start == text) return escape(text);
  return markup("<details><summary>{}</summary><pre>{}</pre></details>", start, text);
}

Html value_in(const Metrics& values, const std::string& name) {
  const auto found = values.find(name);
  return found == values.end() ? Html() : value_text(found->second);
}

std::string shortened(const std::string& text, size_t characters) {
  size_t seen = 0;
  size_t last = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const bool continues_character = (text[at] & 0xC0) == 0x80;
    if (continues_character) continue;
    if (++seen > characters) return text.substr(0, last) + "…";
    last = at;
  }
  return text;
}

std::string colour_of_place(size_t place) {
  constexpr size_t kColours = 8;
  return place < kColours ? fmt::format("c{}", place) : "grey";
}

}  // namespace headrace::report
