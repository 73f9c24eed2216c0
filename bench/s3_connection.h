#pragma once

#include <openssl/ssl.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <unistd.h>

#include <memory>
#include <span>
#include <string>

namespace bench {

/// The server's end of a blocking socket, which the caller owns. Only a closed connection makes a
/// call fail.
class Connection {
 public:
  virtual ~Connection() = default;

  /// The number of bytes, which is not positive at the end.
  virtual ssize_t receive(std::span<char> buffer) = 0;
  virtual bool send_text(const std::string& text) = 0;
  /// Sends `head`, and then that range of the open file.
  virtual bool send_file(const std::string& head, int file, off_t begin, off_t end) = 0;
};

class PlainConnection final : public Connection {
 public:
  explicit PlainConnection(int socket) : socket_(socket) {}

  ssize_t receive(std::span<char> buffer) override {
    return recv(socket_, buffer.data(), buffer.size(), 0);
  }

  bool send_text(const std::string& text) override { return send_with(text, 0); }

  bool send_file(const std::string& head, int file, off_t begin, off_t end) override {
    bool sent = send_with(head, begin < end ? MSG_MORE : 0);
    while (sent && begin < end) sent = sendfile(socket_, file, &begin, end - begin) > 0;
    return sent;
  }

 private:
  bool send_with(const std::string& text, int flags) const {
    return send(socket_, text.data(), text.size(), flags) == std::ssize(text);
  }

  int socket_;
};

/// The handshake happens in the first `receive`.
class TlsConnection final : public Connection {
 public:
  TlsConnection(int socket, SSL_CTX* context) : tls_(SSL_new(context), SSL_free) {
    // Without the buffer, each record of 16 KiB would cost the server a system call.
    BIO* const output = BIO_push(BIO_new(BIO_f_buffer()), BIO_new_socket(socket, BIO_NOCLOSE));
    BIO_set_write_buffer_size(output, kBufferBytes);
    SSL_set_bio(tls_.get(), BIO_new_socket(socket, BIO_NOCLOSE), output);
    SSL_set_read_ahead(tls_.get(), 1);
    SSL_set_accept_state(tls_.get());
  }

  ssize_t receive(std::span<char> buffer) override {
    return SSL_read(tls_.get(), buffer.data(), static_cast<int>(buffer.size()));
  }

  bool send_text(const std::string& text) override {
    return SSL_write(tls_.get(), text.data(), static_cast<int>(text.size())) > 0 &&
           BIO_flush(SSL_get_wbio(tls_.get())) > 0;
  }

  bool send_file(const std::string& head, int file, off_t begin, off_t end) override {
    answer_.resize(head.size() + (end - begin));
    head.copy(answer_.data(), head.size());
    return pread(file, &answer_[head.size()], end - begin, begin) == end - begin &&
           send_text(answer_);
  }

 private:
  static constexpr long kBufferBytes = 256 << 10;

  std::unique_ptr<SSL, decltype(&SSL_free)> tls_;
  std::string answer_;  // Kept for its capacity.
};

}  // namespace bench
