#include "core/arithmetic.h"
#include "dataset/map_call.h"
#include "dataset/map_messages.h"
#include "dataset/recipe.h"
#include "headrace/error.h"

namespace headrace {
namespace {

/// Sends what `work` gives, or how it failed. Returns whether it did not.
template <typename Work>
bool answer_with(int socket, const Work& work) {
  try {
    const Buffer content = work();
    return send_message(socket, MapStatus::kDone, content.as<const std::byte>());
  } catch (const DataError& error) {
    send_message(socket, MapStatus::kWrongData, cell_of(error.what()));
  } catch (const IoError& error) {
    send_message(socket, MapStatus::kStorageFailed, cell_of(error.what()));
  } catch (const std::exception& error) {
    send_message(socket, MapStatus::kFailed, cell_of(error.what()));
  }
  return false;
}

}  // namespace

void serve_map(int socket, const std::function<BatchFunction(const std::string&)>& load) {
  const Descriptor closing(socket, "the socket of a map");
  const BufferPool pool(64 * kMiB);
  // A first, empty message says that the process has started and is reading.
  send_message(socket, MapStatus::kDone, {});
  const auto first = receive_message(socket, pool);
  if (!first) return;
  const recipe::MapBrief brief =
      recipe::decode_brief(text_of(first->content.as<const std::byte>()));
  const MapCall call(brief.input, brief.output);
  BatchFunction function;
  if (!answer_with(socket, [&] {
        function = load(brief.payload);
        return Buffer();
      }))
    return;
  while (const auto request = receive_message(socket, pool)) {
    answer_with(socket, [&] { return call.answer(function, request->content, pool); });
  }
}

}  // namespace headrace
