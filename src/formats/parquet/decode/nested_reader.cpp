#include <deque>

#include "formats/parquet/decode/column_reader.h"
#include "formats/parquet/decode/level_cursor.h"
#include "formats/values/value_sink.h"

namespace headrace::formats {
namespace {

/// Assembles nested values from the levels of their leaves. The first leaf below a node says what
/// the node holds, and the others must agree with it.
class NestedColumnReader : public ParquetColumnReader {
 public:
  NestedColumnReader(const ParquetColumn& column, std::vector<ChunkInput> inputs, int64_t first_row)
      : column_(column), sink_(ValueSink::create(inputs.front().field, inputs.front().pool)) {
    for (ChunkInput& input : inputs) {
      const Field& type = sink_->value_type(input.column.field);
      leaves_.emplace_back(std::move(input), type, first_row);
    }
  }

  void seek() override {
    for (LevelCursor& leaf : leaves_) leaf.seek();
  }

  void read(int64_t rows, Column& out) override {
    seek();
    sink_->start(out);
    for (int64_t row = 0; row < rows; ++row) {
      assemble(column_.tree, {});
      for (LevelCursor& leaf : leaves_) leaf.end_row();
      sink_->end_row();
    }
    sink_->finish();
  }

 private:
  /// What is known of the next level of each leaf below a node.
  struct Expected {
    int16_t repetition = 0;
    int min_definition = 0;
  };

  LevelCursor& leaf_at(int64_t leaf) { return leaves_[leaf - column_.leaf]; }

  void assemble(const NestedNode& node, Expected next) {
    LevelCursor& first = leaf_at(node.leaves.begin);
    const int16_t level = first.definition(next.repetition);
    if (level < next.min_definition || level > first.column().value_level) first.fail_unmatched();
    if (level < node.level) {
      skip(node, next, node.level - 1);
      sink_->null(&node == &column_.tree ? NullPlace::kRow : NullPlace::kValue);
    } else if (node.shape == NestedNode::Shape::kValue) {
      sink_->values(first.target(), first.take_values(1), 1);
    } else if (node.shape == NestedNode::Shape::kStruct) {
      sink_->begin_map();
      for (const NestedNode& field : node.children) {
        sink_->key(field.name);
        assemble(field, {next.repetition, node.level});
      }
      sink_->end();
    } else {
      is_keyed(node) ? sink_->begin_map() : sink_->begin_list();
      level == node.level ? skip(node, {next.repetition, level}, level)
                          : assemble_items(node, next.repetition);
      sink_->end();
    }
  }

  void assemble_items(const NestedNode& list, int16_t repetition) {
    const NestedNode& item = list.children.front();
    LevelCursor& first = leaf_at(list.leaves.begin);
    const bool keyed = is_keyed(list);
    do {
      const Expected next{repetition, list.level + 1};
      if (keyed) {
        for (const NestedNode& part : item.children) assemble(part, next);
      } else {
        assemble(item, next);
      }
      repetition = list.repetition;
      if (item.shape != NestedNode::Shape::kValue) continue;
      while (const int64_t count = first.values_that_repeat(repetition))
        sink_->values(first.target(), first.take_values(count), count);
    } while (first.repetition() == repetition);
  }

  /// Moves past the one level that a null or an empty list has in each leaf.
  void skip(const NestedNode& node, Expected next, int max_definition) {
    for (int64_t index = node.leaves.begin; index < node.leaves.end; ++index) {
      LevelCursor& leaf = leaf_at(index);
      const int16_t level = leaf.definition(next.repetition);
      if (level < next.min_definition || level > max_definition) leaf.fail_unmatched();
      leaf.skip_level();
    }
  }

  /// Only a single value can be a key. Other maps are lists of their entries.
  static bool is_keyed(const NestedNode& node) {
    const NestedNode& entry = node.children.front();
    return node.shape == NestedNode::Shape::kMap && entry.shape == NestedNode::Shape::kStruct &&
           entry.children.size() == 2 && entry.children.front().shape == NestedNode::Shape::kValue;
  }

  const ParquetColumn& column_;
  std::unique_ptr<ValueSink> sink_;
  std::deque<LevelCursor> leaves_;
};

}  // namespace

std::unique_ptr<ParquetColumnReader> read_nested_column(const ParquetColumn& column,
                                                        std::vector<ChunkInput> inputs,
                                                        int64_t first_row) {
  return std::make_unique<NestedColumnReader>(column, std::move(inputs), first_row);
}

}  // namespace headrace::formats
