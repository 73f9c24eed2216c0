#include "storage/http/transfer.h"

#include <fcntl.h>

#include <cmath>
#include <new>

namespace headrace::storage {
namespace {

Transfer& transfer_at(void* pointer) {
  return *static_cast<Transfer*>(pointer);
}

}  // namespace

template <typename Work>
bool Transfer::shielded(const Work& work) noexcept {
  try {
    return work();
  } catch (...) {
    exception_ = std::current_exception();
    return false;
  }
}

Transfer::Transfer(const HttpSettings& settings, TrustStore& trust)
    : settings_(settings), trust_(trust), handle_(curl_easy_init(), curl_easy_cleanup) {
  if (!handle_) throw std::bad_alloc();
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_QUICK_EXIT, 1L);
  set(CURLOPT_ERRORBUFFER, error_text_.data());
  set(CURLOPT_USERAGENT, kUserAgent);
  // Each request has a connection to itself, so HTTP/2 would only add work.
  set(CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
  set(CURLOPT_PATH_AS_IS, 1L);
  set(CURLOPT_TCP_KEEPALIVE, 1L);
  set(CURLOPT_BUFFERSIZE, static_cast<long>(kReceiveBufferBytes));
  set(CURLOPT_CONNECTTIMEOUT_MS, std::lround(std::ceil(settings.connect_timeout_seconds * 1000)));
  set(CURLOPT_NOPROXY, settings.no_proxy.c_str());
  set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  set(
      CURLOPT_SOCKOPTFUNCTION, +[](void* /*data*/, curl_socket_t socket, curlsocktype /*type*/) {
        fcntl(socket, F_SETFD, FD_CLOEXEC);
        return CURL_SOCKOPT_OK;
      });
  set(CURLOPT_HEADERDATA, this);
  set(
      CURLOPT_HEADERFUNCTION, +[](char* line, size_t /*one*/, size_t size, void* self) {
        const auto take = [&] {
          transfer_at(self).builder_.add_line({line, size});
          return true;
        };
        return transfer_at(self).shielded(take) ? size : 0;
      });
  set(CURLOPT_WRITEDATA, this);
  set(
      CURLOPT_WRITEFUNCTION, +[](char* piece, size_t /*one*/, size_t size, void* self) {
        const auto take = [&] {
          Transfer& transfer = transfer_at(self);
          transfer.cut_ = !transfer.builder_.add_body(std::as_bytes(std::span(piece, size)));
          return !transfer.cut_;
        };
        return transfer_at(self).shielded(take) ? size : 0;
      });
  set_tls();
}

void Transfer::set_tls() {
  set(CURLOPT_SSL_VERIFYPEER, settings_.verify_tls ? 1L : 0L);
  set(CURLOPT_SSL_VERIFYHOST, settings_.verify_tls ? 2L : 0L);
  set(CURLOPT_CAINFO, static_cast<const char*>(nullptr));
  set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
  if (!settings_.verify_tls) return;
  // A proxy is checked against our store too. A wheel's libcurl would fail to load its own.
  set(CURLOPT_PROXY_CAINFO, static_cast<const char*>(nullptr));
  set(CURLOPT_PROXY_CAPATH, static_cast<const char*>(nullptr));
  set(CURLOPT_SSL_CTX_DATA, this);
  set(
      CURLOPT_SSL_CTX_FUNCTION, +[](CURL* /*handle*/, void* context, void* self) {
        const auto install = [&] {
          transfer_at(self).trust_.install(context);
          return true;
        };
        return transfer_at(self).shielded(install) ? CURLE_OK : CURLE_SSL_CACERT_BADFILE;
      });
}

void Transfer::set_method(const HttpRequest& request) {
  const bool plain = request.method == "GET" || request.method == "HEAD";
  set(CURLOPT_HTTPGET, 1L);
  set(CURLOPT_NOBODY, request.method == "HEAD" ? 1L : 0L);
  set(CURLOPT_CUSTOMREQUEST, plain ? nullptr : std::string(request.method).c_str());
  if (request.method != "PUT" && request.method != "POST") return;
  set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
  set(CURLOPT_POSTFIELDS,
      request.body.empty() ? "" : reinterpret_cast<const char*>(request.body.data()));
}

void Transfer::prepare(const HttpRequest& request) {
  request_ = &request;
  builder_.start(request);
  exception_ = nullptr;
  cut_ = false;
  sent_bytes_ = 0;
  set(CURLOPT_URL, request.url.text().c_str());
  set(CURLOPT_PROXY, settings_.proxy_for(request.url).c_str());
  set_method(request);
  // libcurl only reads the list, so its nodes can point at the request's own texts.
  header_list_.resize(request.headers.size());
  curl_slist* next = nullptr;
  for (size_t i = header_list_.size(); i-- > 0; next = &header_list_[i])
    header_list_[i] = {const_cast<char*>(request.headers[i].c_str()), next};
  set(CURLOPT_HTTPHEADER, next);
}

void Transfer::prepare_to_connect(const HttpRequest& request) {
  prepare(request);
  set(CURLOPT_CONNECT_ONLY, 1L);
}

bool Transfer::progressed() {
  const curl_off_t before = sent_bytes_;
  curl_easy_getinfo(handle_.get(), CURLINFO_SIZE_UPLOAD_T, &sent_bytes_);
  return builder_.progressed() || sent_bytes_ != before;
}

Failure Transfer::describe(CURLcode code) const {
  Failure failure{Failure::Cause::kNetwork, curl_easy_strerror(code)};
  if (code == CURLE_PEER_FAILED_VERIFICATION) failure.cause = Failure::Cause::kCertificate;
  // libcurl's longer text may quote the proxy's address, and with it a password.
  const bool proxied = !settings_.proxy_for(request_->url).empty();
  if (error_text_[0] != '\0' && std::string_view(error_text_.data()).find('@') == std::string::npos)
    failure.detail = error_text_.data();
  if (proxied && failure.cause == Failure::Cause::kNetwork)
    failure.detail += "; a proxy variable is set, and NO_PROXY lists the hosts that bypass it";
  return failure;
}

HttpResponse Transfer::finish(CURLcode code) {
  if (exception_) std::rethrow_exception(exception_);
  if (code == CURLE_OK && !builder_.has_whole_head()) builder_.break_off();
  if (code == CURLE_OK || cut_) return builder_.take();
  return {.broken = describe(code), .timed_out = code == CURLE_OPERATION_TIMEDOUT};
}

}  // namespace headrace::storage
