#include "storage/http/connection.h"

#include <poll.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/fail.h"
#include "core/thread/cancellation.h"
#include "storage/remote/call_guard.h"

namespace headrace::storage {
namespace {

CURLM* new_multi_handle() {
  [[maybe_unused]] static const CURLcode started = [] {
    const CURLcode code = curl_global_init(CURL_GLOBAL_DEFAULT);
    CallGuard::close_at_exit();
    return code;
  }();
  CURLM* multi = curl_multi_init();
  if (multi == nullptr) fail<IoError>("cannot open a connection; raise the limit on open files");
  curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, 2L);  // One is for direct requests.
  return multi;
}

}  // namespace

Connection::Connection(const HttpSettings& settings, TrustStore& trust)
    : settings_(settings), trust_(trust), multi_(new_multi_handle(), curl_multi_cleanup) {}

Connection::~Connection() {
  end_attempts();
  close_direct();
}

void Connection::add_to_multi(const Transfer& transfer) {
  if (curl_multi_add_handle(multi_.get(), transfer.handle()) != CURLM_OK) throw std::bad_alloc();
}

void Connection::start_transfer(const HttpRequest& request) {
  if (transfers_under_way_ == transfers_.size())
    transfers_.push_back(std::make_unique<Transfer>(settings_, trust_));
  transfers_[transfers_under_way_]->prepare(request);
  add_to_multi(*transfers_[transfers_under_way_]);
  ++transfers_under_way_;
}

void Connection::start_first_attempt(const HttpRequest& request) {
  // Only a tunnel through a proxy is like a connection to the host itself.
  const bool plain_proxy = !request.url.tls() && !settings_.http_proxy.empty();
  if (!request.direct || !may_go_direct_ || plain_proxy) return start_transfer(request);
  direct_under_way_ = true;
  if (direct_) {
    follow_direct(request, direct_->send(request));
    return;
  }
  connector_ = std::make_unique<Transfer>(settings_, trust_);
  connector_->prepare_to_connect(request);
  add_to_multi(*connector_);
}

std::optional<HttpResponse> Connection::follow_direct(const HttpRequest& request,
                                                      DirectGet::State state) {
  if (state == DirectGet::State::kWaiting) return std::nullopt;
  HttpResponse response = direct_->builder().take();
  direct_under_way_ = false;
  if (!direct_->reusable()) close_direct();
  if (state == DirectGet::State::kDone) return response;
  if (response.ok()) may_go_direct_ = false;
  start_transfer(request);
  return std::nullopt;
}

void Connection::close_direct() {
  if (connector_) curl_multi_remove_handle(multi_.get(), connector_->handle());
  direct_.reset();
  connector_.reset();
  direct_under_way_ = false;
}

void Connection::end_attempts() {
  if (direct_under_way_) close_direct();
  for (; transfers_under_way_ > 0; --transfers_under_way_)
    curl_multi_remove_handle(multi_.get(), transfers_[transfers_under_way_ - 1]->handle());
  if (transfers_.size() > 1) transfers_.resize(1);
}

/// The first attempt that ends gives the answer.
std::optional<HttpResponse> Connection::advance(const HttpRequest& request) {
  if (direct_under_way_ && direct_ && std::exchange(direct_readable_, false)) {
    if (auto response = follow_direct(request, direct_->receive())) return response;
  }
  while (needs_multi()) {
    int count = 0;
    curl_multi_perform(multi_.get(), &count);
    const CURLMsg* ended = curl_multi_info_read(multi_.get(), &count);
    if (ended == nullptr) break;
    if (!connector_ || ended->easy_handle != connector_->handle()) {
      return (*std::ranges::find(transfers_, ended->easy_handle, &Transfer::handle))
          ->finish(ended->data.result);
    }
    if (ended->data.result != CURLE_OK) return connector_->finish(ended->data.result);
    follow_direct(request, direct_.emplace(connector_->handle()).send(request));
  }
  return std::nullopt;
}

bool Connection::progressed() {
  bool any = direct_under_way_ && direct_ && direct_->builder().progressed();
  for (size_t i = 0; i < transfers_under_way_; ++i) any |= transfers_[i]->progressed();
  return any;
}

void Connection::wait_for_sockets(double seconds) {
  const int milliseconds = std::max(1, static_cast<int>(std::ceil(seconds * 1000)));
  if (!needs_multi()) {
    pollfd socket{direct_->socket(), POLLIN, 0};
    direct_readable_ = poll(&socket, 1, milliseconds) != 0;
    return;
  }
  direct_readable_ = direct_under_way_ && direct_;
  curl_waitfd socket{direct_readable_ ? direct_->socket() : CURL_SOCKET_BAD, CURL_WAIT_POLLIN, 0};
  curl_multi_poll(multi_.get(), &socket, direct_readable_ ? 1 : 0, milliseconds, nullptr);
}

HttpResponse Connection::exchange(const HttpRequest& request, Throttle::Slot& slot) {
  constexpr double kPeriod = std::chrono::duration<double>(kNetworkCancellationPeriod).count();
  const double timeout = settings_.request_timeout_seconds;
  const Stopwatch watch;
  double progressed_at = 0;
  double checked_at = 0;
  double attempted_at = 0;
  for (bool hedge = false;;) {
    double now = 0;
    {
      const CallGuard guard;
      if (attempts() == 0) start_first_attempt(request);
      if (hedge) start_transfer(request);
      std::optional<HttpResponse> response = advance(request);
      now = watch.seconds();
      if (progressed()) progressed_at = now;
      if (!response && now - progressed_at > timeout) {
        response = {
            .broken = {Failure::Cause::kNetwork, fmt::format("no progress for {:g} s", timeout)},
            .timed_out = true};
      }
      if (response) {
        end_attempts();
        return *std::move(response);
      }
    }
    if (now - checked_at >= kPeriod) {
      check_cancelled();
      checked_at = now;
    }
    double until_hedge = kPeriod;
    if (request.hedged && attempts() < HedgePolicy::kMaxAttempts)
      until_hedge = std::max(progressed_at, attempted_at) + slot.hedge_delay_seconds() - now;
    hedge = until_hedge <= 0 && slot.take_hedge();
    if (hedge) {
      attempted_at = now;
    } else {
      wait_for_sockets(std::min(
          {until_hedge > 0 ? until_hedge : kPeriod, kPeriod, progressed_at + timeout - now}));
    }
  }
}

}  // namespace headrace::storage
