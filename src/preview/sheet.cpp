#include <algorithm>
#include <set>

#include "core/fail.h"
#include "headrace/preview.h"
#include "headrace/warning.h"
#include "preview/canvas.h"
#include "preview/card.h"
#include "preview/layout.h"

namespace headrace::preview {
namespace {

constexpr Rgb kCaptionColor = {20, 20, 20};
constexpr Rgb kTitleColor = {105, 105, 105};

std::vector<Card> read_cards(const Plan& plan, const ShownColumns& shown, const Layout& layout,
                             const SheetOptions& options) {
  std::vector<Card> cards;
  RowSample sample(plan, shown.nodes, options.seed);
  sample.visit(layout.rows, [&](int64_t id, const RowSample::Draw& draw) {
    cards.push_back(read_card(id, plan.source->locate(id), draw, layout.draws, shown,
                              static_cast<int>(options.size)));
  });
  if (cards.empty())
    fail<DataError>("all rows that the preview tried are bad: {}", sample.first_reason());
  if (const int64_t bad = sample.bad_rows(); bad > 0) {
    warn(fmt::format("the preview leaves out {}: {}",
                     bad == 1 ? "a bad row" : fmt::format("{} bad rows; the first", bad),
                     sample.first_reason()));
  }
  return cards;
}

/// Puts cards on a canvas, and below them a key to the masks' colours and to unusual brightness.
class Composer {
 public:
  Composer(const std::vector<Card>& cards, const ShownColumns& shown, const Layout& layout,
           bool captions)
      : cards_(cards), shown_(shown), layout_(layout), captions_(captions) {
    for (size_t panel = 0; panel < shown.panels.size(); ++panel) study_panel(panel);
    place_cards();
  }

  [[nodiscard]] Sheet compose() const {
    const int lines = captions_ ? key_lines() + static_cast<int>(notes_.size()) : 0;
    Canvas canvas({size_.height + (lines * kKeyLine), size_.width}, captions_);
    std::vector<int64_t> ids;
    for (size_t i = 0; i < cards_.size(); ++i) {
      draw_card(cards_[i], places_[i], canvas);
      ids.push_back(cards_[i].id);
    }
    write_key(canvas);
    Sheet sheet = std::move(canvas).finish();
    sheet.ids = std::move(ids);
    return sheet;
  }

 private:
  static constexpr int kGap = Layout::kGap;
  static constexpr int kKeyLine = Canvas::kLine + kGap;
  static constexpr int kMinTextWidth = 112;
  static constexpr int kMinNoteWidth = 448;

  struct CardPlace {
    int top;
    int left;
    int line_height;  ///< Of its tallest picture, with a title and a gap.
  };

  void study_panel(size_t index) {
    const Panel& panel = shown_.panels[index];
    std::vector<const Picture*> pictures;
    std::vector<std::set<int64_t>> classes(panel.masks.size());
    for (const Card& card : cards_) {
      for (size_t i = index; i < card.tiles.size(); i += shown_.panels.size()) {
        const Tile& tile = card.tiles[i];
        pictures.push_back(&tile.picture);
        for (size_t mask = 0; mask < classes.size(); ++mask)
          classes[mask].insert(tile.masks[mask].classes.begin(), tile.masks[mask].classes.end());
      }
    }
    const dataset::Node& column = *shown_.nodes[panel.image];
    const Brightness& brightness = brightness_.emplace_back(column, panel.normalization, pictures);
    if (!brightness.note().empty()) notes_.push_back(column.field.name + ": " + brightness.note());
    for (size_t mask = 0; mask < classes.size(); ++mask)
      add_to_key(*shown_.nodes[panel.masks[mask]], classes[mask]);
  }

  void add_to_key(const dataset::Node& mask, const std::set<int64_t>& classes) {
    constexpr size_t kMaxEntries = 48;
    if (holds_instances(mask.field)) return;
    for (const int64_t number : classes) {
      if (number == 0 || key_.size() == kMaxEntries) continue;
      Label& label = key_.emplace_back(label_for_class(mask, number));
      if (!label.named) label.text.insert(0, mask.field.name + " ");
    }
  }

  void place_cards() {
    cell_width_ = captions_ ? kMinTextWidth : 1;
    for (const Card& card : cards_) {
      for (size_t i = 0; i < card.tiles.size(); ++i) {
        cell_width_ = std::max(cell_width_, card.tiles[i].picture.size.width);
        if (captions_ && !card.titles[i].empty()) title_height_ = Canvas::kLine;
      }
    }
    const int card_gap = captions_ ? 2 * kGap : 0;
    const int card_width = (layout_.card_columns * (cell_width_ + kGap)) + card_gap;
    const int count = static_cast<int>(cards_.size());
    size_ = {kGap, kGap + (std::min(count, layout_.cards_across) * card_width) - card_gap};
    if (captions_ && !notes_.empty()) size_.width = std::max(size_.width, kMinNoteWidth);
    int top = kGap;
    for (int i = 0; i < count; ++i) {
      const int column = i % layout_.cards_across;
      if (column == 0) top = size_.height;
      int tallest = 0;
      for (const Tile& tile : cards_[i].tiles)
        tallest = std::max(tallest, tile.picture.size.height);
      const int line_height = tallest + title_height_ + kGap;
      places_.push_back({top, kGap + (column * card_width), line_height});
      size_.height = std::max(
          size_.height, top + caption_height() + (layout_.card_lines * line_height) + card_gap);
    }
  }

  [[nodiscard]] int caption_height() const { return captions_ ? Canvas::kLine : 0; }

  void draw_card(const Card& card, const CardPlace& place, Canvas& canvas) const {
    const int columns = layout_.card_columns;
    canvas.write(card.caption, place.top, place.left, (columns * (cell_width_ + kGap)) - kGap,
                 kCaptionColor);
    for (int i = 0; i < std::ssize(card.tiles); ++i) {
      const int top = place.top + caption_height() + (i / columns * place.line_height);
      const int left = place.left + (i % columns * (cell_width_ + kGap));
      const Tile& tile = card.tiles[i];
      canvas.draw(tile, brightness_[i % brightness_.size()], top, left);
      canvas.write(card.titles[i], top + tile.picture.size.height, left, cell_width_, kTitleColor);
    }
  }

  [[nodiscard]] int key_columns() const {
    return std::max(1, (size_.width - kGap) / (kMinTextWidth + kGap));
  }
  [[nodiscard]] int key_lines() const {
    return static_cast<int>(divide_up(std::ssize(key_), int64_t{key_columns()}));
  }

  void write_key(Canvas& canvas) const {
    for (int i = 0; i < std::ssize(key_); ++i) {
      const image::Rect place{size_.height + (i / key_columns() * kKeyLine),
                              kGap + (i % key_columns() * (kMinTextWidth + kGap)),
                              {Canvas::kLine, kMinTextWidth}};
      canvas.write_tag(key_[i].text, place, key_[i].number);
    }
    for (int line = key_lines(); const std::string& note : notes_) {
      canvas.write(note, size_.height + (line++ * kKeyLine), kGap, size_.width - (2 * kGap),
                   kTitleColor);
    }
  }

  const std::vector<Card>& cards_;
  const ShownColumns& shown_;
  const Layout& layout_;
  bool captions_;
  std::vector<Brightness> brightness_;  ///< For each panel.
  std::vector<Label> key_;
  std::vector<std::string> notes_;
  std::vector<CardPlace> places_;
  int cell_width_ = 0;
  int title_height_ = 0;
  image::Size size_;  ///< Without the key and the notes.
};

}  // namespace
}  // namespace headrace::preview

namespace headrace {

Sheet draw_sheet(const Dataset& dataset, const SheetOptions& options) {
  preview::check_sheet_options(options);
  if (dataset.size() == 0) fail<ArgumentError>("the dataset has no row to preview");
  const preview::ShownColumns shown = preview::choose_columns(dataset, options.columns);
  const preview::Layout layout(options, dataset.size(), std::ssize(shown.panels),
                               std::ranges::any_of(shown.nodes, &dataset::Node::random));
  const std::vector<preview::Card> cards =
      preview::read_cards(*dataset.plan(), shown, layout, options);
  return preview::Composer(cards, shown, layout, options.captions).compose();
}

}  // namespace headrace
