#include "preview/card.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace headrace::preview {
namespace {

std::string joined_parts(std::vector<std::string> parts) {
  std::erase(parts, "");
  return fmt::to_string(fmt::join(parts, " · "));
}

std::string describe_labels(const ShownColumns& shown, std::span<const Column> columns) {
  std::vector<std::string> parts;
  for (const size_t index : shown.labels) {
    const dataset::Node& node = *shown.nodes[index];
    const Label label = read_labels(node, columns[index]).front();
    std::string& part = parts.emplace_back(label.text);
    if (label.named) part += fmt::format(" ({})", label.number);
    if (!label.named || shown.labels.size() > 1) part.insert(0, node.field.name + ": ");
  }
  return joined_parts(parts);
}

/// A mask of another size is stretched over its image, which must not go unsaid.
std::string describe_other_sizes(const ShownColumns& shown, const Panel& panel, const Tile& tile) {
  for (size_t i = 0; i < tile.masks.size(); ++i) {
    const image::Size mask = tile.masks[i].original;
    const image::Size picture = tile.picture.original;
    if (mask == picture || mask.height == 0) continue;
    return fmt::format("{} {}x{} on {}x{}", shown.nodes[panel.masks[i]]->field.name, mask.height,
                       mask.width, picture.height, picture.width);
  }
  return {};
}

}  // namespace

Card read_card(int64_t id, const std::string& place, const RowSample::Draw& draw, int draws,
               const ShownColumns& shown, int side) {
  Card card{id};
  std::vector<std::string> labels;
  for (int epoch = 0; epoch < draws; ++epoch) {
    const std::vector<Column> columns = draw(epoch);
    labels.push_back(describe_labels(shown, columns));
    for (const Panel& panel : shown.panels) {
      const Tile& tile =
          card.tiles.emplace_back(read_tile(panel, shown.nodes, columns, side, place));
      card.titles.push_back(
          joined_parts({shown.panels.size() > 1 ? shown.nodes[panel.image]->field.name : "",
                        draws > 1 ? fmt::format("epoch {}", epoch) : "",
                        describe_other_sizes(shown, panel, tile)}));
    }
  }
  const bool constant = std::ranges::count(labels, labels.front()) == draws;
  card.caption = joined_parts({fmt::format("row {}", id), constant ? labels.front() : ""});
  for (int epoch = 0; !constant && epoch < draws; ++epoch) {
    std::string& title = card.titles[epoch * shown.panels.size()];
    title = joined_parts({title, labels[epoch]});
  }
  return card;
}

}  // namespace headrace::preview
