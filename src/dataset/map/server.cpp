#include "core/arithmetic.h"
#include "core/ipc/socket_messages.h"
#include "dataset/logical/plan_json.h"
#include "dataset/map/call.h"
#include "storage/local/file_descriptor.h"

namespace headrace {
namespace {

/// Sends the result of `work`, or its exception. Returns whether it succeeded.
template <typename Work>
bool answer_with(int socket, const Work& work) {
  try {
    const Buffer content = work();
    return send_message(socket, MessageStatus::kDone, content.as<const std::byte>());
  } catch (const std::exception&) {
    const auto [status, text] = current_failure_message();
    send_message(socket, status, cell_of(text));
  }
  return false;
}

}  // namespace

void serve_map(int socket, const std::function<BatchFunction(const std::string&)>& load) {
  const storage::FileDescriptor closing(socket, "the socket of a map");
  const BufferPool pool(64 * kMiB);
  // A first, empty message says that the process has started and is reading.
  send_message(socket, MessageStatus::kDone, {});
  const auto first = receive_message(socket, pool);
  if (!first) return;
  const auto spec = dataset::from_json<dataset::MapSpec>(
      dataset::Json::from_cbor(text_of(first->content.as<const std::byte>())));
  const dataset::MapCall call(spec);
  BatchFunction function;
  if (!answer_with(socket, [&] {
        function = load(spec.payload);
        return Buffer();
      }))
    return;
  while (const auto request = receive_message(socket, pool)) {
    answer_with(socket, [&] { return call.answer(function, request->content, pool); });
  }
}

}  // namespace headrace
