#include "train/cluster/tunnel.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "core/arithmetic.h"
#include "core/ipc/wire.h"
#include "core/stopwatch.h"
#include "headrace/fields.h"
#include "train/ipc/channel.h"

namespace headrace::train {

HEADRACE_FIELDS(Tunnel::Frame, worker, stream, bytes)

namespace {

/// A worker's unread output is dropped past this size. A local worker would block instead.
constexpr size_t kMaxUnwrittenOutput = 16 * kMiB;

constexpr size_t kExitStatusEnd = static_cast<size_t>(Tunnel::Stream::kExitStatus);

}  // namespace

WorkerSockets Tunnel::ask_for_worker(double lease_seconds) {
  auto [control, our_control] = socket_pair(SOCK_STREAM);
  auto [output, our_output] = socket_pair(SOCK_STREAM);
  auto [errors, our_errors] = socket_pair(SOCK_STREAM);
  auto [exit_status, our_exit_status] = socket_pair(SOCK_SEQPACKET);
  for (storage::FileDescriptor* end : {&control, &exit_status, &our_control, &our_exit_status})
    end->withhold_from_children();
  for (const storage::FileDescriptor* end : {&output, &errors})
    fcntl(end->number(), F_SETFL, O_NONBLOCK);
  const std::scoped_lock lock(mutex_);
  if (!closed_) {
    attach(next_id_,
           {std::move(our_control), std::move(our_output), std::move(our_errors),
            std::move(our_exit_status)},
           lease_seconds);
    outgoing_.push_back({next_id_++, Stream::kLaunch, wire::encode(lease_seconds)});
    wakeup_.notify();
  }
  return {std::move(control), std::move(output), std::move(errors), std::move(exit_status)};
}

void Tunnel::attach(int64_t id, WorkerSockets sockets, double lease_seconds) {
  const bool at_node = static_cast<bool>(launch_);
  Worker worker{
      {End{std::move(sockets.control)}, End{std::move(sockets.output), "", at_node},
       End{std::move(sockets.error_output), "", at_node}, End{std::move(sockets.exit_status)}},
      lease_seconds};
  for (const End& end : worker.ends) fcntl(end.socket.number(), F_SETFL, O_NONBLOCK);
  workers_.emplace(id, std::move(worker));
}

void Tunnel::give(std::string_view bytes) {
  if (bytes.empty()) return;
  auto frames = wire::decode<std::vector<Frame>>(bytes);
  const std::scoped_lock lock(mutex_);
  for (const Frame& frame : frames) accept(frame);
}

void Tunnel::accept(const Frame& frame) {
  if (frame.stream == Stream::kLaunch) {
    try {
      attach(frame.worker, launch_(), wire::decode<double>(frame.bytes));
    } catch (const Error& error) {
      outgoing_.push_back({frame.worker, Stream::kErrorOutput, error.what()});
      outgoing_.push_back({frame.worker, Stream::kExitStatus});
    }
    wakeup_.notify();
    return;
  }
  const auto found = workers_.find(frame.worker);
  if (found == workers_.end()) return;
  Worker& worker = found->second;
  End& end = worker.ends.at(static_cast<size_t>(frame.stream));
  end.ending |= frame.bytes.empty();
  if (frame.stream == Stream::kControl || end.unwritten.size() < kMaxUnwrittenOutput)
    end.unwritten += frame.bytes;
  if (write_to(worker)) {
    workers_.erase(found);
    wakeup_.notify();  // A socket closes only once no poll holds it.
  } else if (!end.unwritten.empty()) {
    wakeup_.notify();
  }
}

bool Tunnel::write_to(Worker& worker) const {
  for (size_t i = 0; i < worker.ends.size(); ++i) {
    End& end = worker.ends[i];
    // The driver must get all of a worker's messages before its exit status.
    if (i == kExitStatusEnd && !launch_ && !worker.ends[0].unwritten.empty()) return false;
    size_t written = 0;
    while (written < end.unwritten.size()) {
      const size_t bytes = i == kExitStatusEnd ? sizeof(int) : end.unwritten.size() - written;
      const ssize_t count = send(end.socket.number(), &end.unwritten[written], bytes, MSG_NOSIGNAL);
      if (count < 0 && (errno == EAGAIN || errno == EINTR)) break;
      written += count < 0 ? bytes : count;
    }
    end.unwritten.erase(0, written);
    if (end.ending && end.unwritten.empty()) shutdown(end.socket.number(), SHUT_WR);
  }
  return !launch_ && worker.ends[kExitStatusEnd].ending;
}

bool Tunnel::read_some(int64_t id, Worker& worker, Stream stream) {
  End& end = worker.ends[static_cast<size_t>(stream)];
  if (!end.readable) return false;
  std::array<char, 256 * kKiB> piece;
  const ssize_t count = read(end.socket.number(), piece.data(), piece.size());
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return false;
  end.readable = count > 0;
  outgoing_.push_back({id, stream, std::string(piece.data(), std::max<ssize_t>(count, 0))});
  return end.readable;
}

bool Tunnel::read_from(int64_t id, Worker& worker) {
  // The exit status is read first and sent last, so that all of a dead worker's messages arrive
  // before it.
  const size_t before = outgoing_.size();
  while (read_some(id, worker, Stream::kExitStatus)) {
  }
  const size_t status_frames = outgoing_.size() - before;
  for (const Stream stream : {Stream::kControl, Stream::kOutput, Stream::kErrorOutput}) {
    for (int pieces = 0; pieces < 16 && read_some(id, worker, stream);) ++pieces;
  }
  std::rotate(outgoing_.begin() + before, outgoing_.begin() + before + status_frames,
              outgoing_.end());
  return launch_ && !worker.ends[kExitStatusEnd].readable;
}

std::vector<pollfd> Tunnel::watched() const {
  std::vector<pollfd> all;
  for (const auto& [id, worker] : workers_) {
    for (const End& end : worker.ends) {
      const auto events =
          static_cast<short>((end.readable ? POLLIN : 0) | (end.unwritten.empty() ? 0 : POLLOUT));
      if (events != 0) all.push_back({end.socket.number(), events});
    }
  }
  return all;
}

void Tunnel::move_bytes() {
  for (auto it = workers_.begin(); it != workers_.end();) {
    const bool gone = write_to(it->second) || read_from(it->first, it->second);
    it = gone ? workers_.erase(it) : std::next(it);
  }
}

std::string Tunnel::take(double seconds) {
  std::unique_lock lock(mutex_);
  for (const Stopwatch watch; true;) {
    move_bytes();
    if (!outgoing_.empty()) return wire::encode(std::exchange(outgoing_, {}));
    if (closed_ || watch.seconds() >= seconds) return {};
    std::vector<pollfd> sockets = watched();
    lock.unlock();
    wakeup_.wait(std::move(sockets), std::max(seconds - watch.seconds(), 0.0));
    lock.lock();
  }
}

std::optional<double> Tunnel::shortest_lease() const {
  const std::scoped_lock lock(mutex_);
  std::optional<double> shortest;
  for (const auto& [id, worker] : workers_) {
    shortest = std::min(worker.lease_seconds, shortest.value_or(worker.lease_seconds));
  }
  return shortest;
}

void Tunnel::end_leases_within(double seconds) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [id, worker] : workers_) {
    if (worker.lease_seconds < seconds)
      shutdown(worker.ends[kExitStatusEnd].socket.number(), SHUT_WR);
  }
}

void Tunnel::close() {
  const std::scoped_lock lock(mutex_);
  closed_ = true;
  workers_.clear();
  outgoing_.clear();
  wakeup_.notify();
}

}  // namespace headrace::train
