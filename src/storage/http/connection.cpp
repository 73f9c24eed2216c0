#include "storage/http/connection.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/fail.h"
#include "core/thread/cancellation.h"
#include "storage/remote/call_guard.h"

namespace headrace::storage {
namespace {

/// A hedge can be late too.
constexpr size_t kMaxAttempts = 4;

CURLM* new_multi_handle() {
  [[maybe_unused]] static const CURLcode started = [] {
    const CURLcode code = curl_global_init(CURL_GLOBAL_DEFAULT);
    CallGuard::close_at_exit();
    return code;
  }();
  CURLM* multi = curl_multi_init();
  if (multi == nullptr) fail<IoError>("cannot open a connection; raise the limit on open files");
  curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, 1L);
  return multi;
}

}  // namespace

Connection::Connection(const HttpSettings& settings, TrustStore& trust)
    : settings_(settings), trust_(trust), multi_(new_multi_handle(), curl_multi_cleanup) {}

Connection::~Connection() {
  drop_attempts();
}

void Connection::start_attempt(const HttpRequest& request) {
  if (attempts_ == transfers_.size())
    transfers_.push_back(std::make_unique<Transfer>(settings_, trust_));
  transfers_[attempts_]->prepare(request);
  if (curl_multi_add_handle(multi_.get(), transfers_[attempts_]->handle()) != CURLM_OK)
    throw std::bad_alloc();
  ++attempts_;
}

void Connection::drop_attempts() {
  for (; attempts_ > 0; --attempts_)
    curl_multi_remove_handle(multi_.get(), transfers_[attempts_ - 1]->handle());
}

/// The first attempt that ends gives the answer.
std::optional<HttpResponse> Connection::advance() {
  int count = 0;
  curl_multi_perform(multi_.get(), &count);
  const CURLMsg* ended = curl_multi_info_read(multi_.get(), &count);
  if (ended == nullptr) return std::nullopt;
  Transfer& first = **std::ranges::find(transfers_, ended->easy_handle, &Transfer::handle);
  HttpResponse response = first.finish(ended->data.result);
  waited_seconds_ = first.waited_seconds();
  drop_attempts();
  transfers_.resize(1);
  return response;
}

bool Connection::progressed() {
  bool any = false;
  for (size_t i = 0; i < attempts_; ++i) any |= transfers_[i]->progressed();
  return any;
}

HttpResponse Connection::exchange(const HttpRequest& request, Throttle::Slot& slot) {
  constexpr double kPeriod = std::chrono::duration<double>(kNetworkCancellationPeriod).count();
  Stopwatch since_progress;
  Stopwatch since_check;
  Stopwatch since_attempt;
  for (bool attempt = true;;) {
    {
      const CallGuard guard;
      if (attempt) start_attempt(request);
      if (std::optional<HttpResponse> response = advance()) return *std::move(response);
      if (progressed()) since_progress = {};
      if (since_progress.seconds() > settings_.request_timeout_seconds) {
        drop_attempts();
        return {.broken = {Failure::Cause::kNetwork,
                           fmt::format("no progress for {:g} s", settings_.request_timeout_seconds)},
                .timed_out = true};
      }
    }
    if (since_check.seconds() >= kPeriod) {
      check_cancelled();
      since_check = {};
    }
    double until_hedge = std::numeric_limits<double>::infinity();
    if (request.hedged && attempts_ < kMaxAttempts) {
      until_hedge =
          slot.hedge_delay_seconds() - std::min(since_progress.seconds(), since_attempt.seconds());
    }
    attempt = until_hedge <= 0 && slot.take_hedge();
    if (attempt) {
      since_attempt = {};
      continue;
    }
    const double wait = std::min({until_hedge > 0 ? until_hedge : kPeriod, kPeriod,
                                  settings_.request_timeout_seconds - since_progress.seconds()});
    curl_multi_poll(multi_.get(), nullptr, 0, std::max(1, static_cast<int>(std::ceil(wait * 1000))),
                    nullptr);
  }
}

}  // namespace headrace::storage
