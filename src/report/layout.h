#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/metrics.h"
#include "report/html.h"

/// The pieces that a page's sections are made of. Each is empty if its content is.
namespace headrace::report {

inline constexpr size_t kMaxTableRows = 1000;
inline constexpr size_t kMaxDrawnTrials = 50;

Html section(std::string_view title, const Html& content);
Html side_by_side(const Html& charts);

/// `rows` are `<tr>` elements. The `id` tells a program which table it is.
Html table(std::string_view id, std::span<const std::string> headings, const Html& rows);
Html table(std::string_view id, std::initializer_list<std::string> headings, const Html& rows);

/// Says which things are shown, unless all are.
Html left_out(size_t all, size_t shown, std::string_view which);
Html figure_tile(std::string_view name, std::string_view value);

/// Shows a traceback as a one-line summary that expands on a click.
Html long_text(const std::string& text);

/// Shows a metric or a setting. A long one expands on a click.
Html value_text(const Metric& value);

/// Shows the value of that name, if there is one.
Html value_in(const Metrics& values, const std::string& name);

/// Cuts text to so many characters, the last of which is then an ellipsis.
std::string shortened(const std::string& text, size_t characters);

/// The CSS class of the trial at this place in the ranking.
std::string colour_of_place(size_t place);

}  // namespace headrace::report
