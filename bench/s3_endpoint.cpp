// A read-only S3 that answers late and costs little, as a remote one takes none of its client's
// CPU. It serves FOLDER as s3://bench/<FOLDER's name>/ on loopback, prints its port, and ends when
// its standard input closes. It checks no signature, and names must need no escaping in XML.
//
// Each request is a straggler with the chance STRAGGLER_SHARE, and then waits for
// STRAGGLER_MILLISECONDS more. With PEM_FILE, a certificate and its key, the server speaks TLS.

#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <string>
#include <thread>

#include "s3_connection.h"

namespace {

using bench::Connection;
using std::string;
using std::to_string;
using std::chrono::milliseconds;

// Amazon's client refuses an object that has none.
constexpr const char* kETag = "\"0123456789abcdef0123456789abcdef\"";

struct Bucket {
  std::filesystem::path root;
  std::map<string, off_t> sizes;  // By key, which is a path under `root`.
};

struct Latency {
  milliseconds usual;
  double straggler_share;
  milliseconds straggler_extra;
};

// All threads draw from one seeded sequence, so a request that is sent again has a fresh chance.
milliseconds next_delay(const Latency& latency) {
  if (latency.straggler_share == 0) return latency.usual;
  static std::mutex mutex;
  static std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed)
  const std::scoped_lock lock(mutex);
  const bool straggles = std::bernoulli_distribution(latency.straggler_share)(random);
  return straggles ? latency.usual + latency.straggler_extra : latency.usual;
}

// What follows the first `opening`, up to any of `closers`.
string field(const string& text, const string& opening, const char* closers) {
  const size_t at = text.find(opening);
  if (at == string::npos) return "";
  const size_t begin = at + opening.size();
  return text.substr(begin, text.find_first_of(closers, begin) - begin);
}

string unescape(string text) {
  for (size_t at = text.find('%'); at != string::npos; at = text.find('%', at + 1)) {
    const auto code = std::strtol(text.substr(at + 1, 2).c_str(), nullptr, 16);
    text.replace(at, 3, 1, static_cast<char>(code));
  }
  return text;
}

string tag(const string& name, const string& content) {
  return "<" + name + ">" + content + "</" + name + ">";
}

// One page of ListObjectsV2. The continuation token is the next page's first key.
string list(const Bucket& bucket, const string& query) {
  const auto parameter = [&](const string& name) {
    return unescape(field("&" + query, "&" + name + "=", "&"));
  };
  const string prefix = parameter("prefix");
  const bool by_folder = parameter("delimiter") == "/";
  const long asked = std::strtol(parameter("max-keys").c_str(), nullptr, 10);
  const long max_keys = asked > 0 ? std::min(asked, 1000L) : 1000;

  auto next = bucket.sizes.lower_bound(std::max(prefix, parameter("continuation-token")));
  const auto more = [&] { return next != bucket.sizes.end() && next->first.starts_with(prefix); };
  string files;
  string folders;
  long count = 0;
  for (; count < max_keys && more(); ++count) {
    const auto& [key, size] = *next++;
    const size_t slash = by_folder ? key.find('/', prefix.size()) : string::npos;
    if (slash == string::npos) {
      files += tag("Contents", tag("Key", key) + tag("Size", to_string(size)) + tag("ETag", kETag) +
                                   tag("LastModified", "2020-01-01T00:00:00.000Z"));
    } else {
      folders += tag("CommonPrefixes", tag("Prefix", key.substr(0, slash + 1)));
      next = bucket.sizes.lower_bound(key.substr(0, slash) + char{'/' + 1});
    }
  }
  const string rest = more()
                          ? tag("IsTruncated", "true") + tag("NextContinuationToken", next->first)
                          : tag("IsTruncated", "false");
  return tag("ListBucketResult", tag("KeyCount", to_string(count)) + rest + files + folders);
}

string head(const string& status, off_t length, const string& more = "") {
  return "HTTP/1.1 " + status + "\r\nContent-Length: " + to_string(length) +
         "\r\nLast-Modified: Wed, 01 Jan 2020 00:00:00 GMT\r\nETag: " + kETag + "\r\n" + more +
         "\r\n";
}

// `range` is empty, "FIRST-" or "FIRST-LAST".
bool send_object(Connection& client, const std::filesystem::path& path, off_t size,
                 const string& range) {
  const off_t begin = std::strtoll(range.c_str(), nullptr, 10);
  const string last = field(range, "-", "\r");
  const off_t end =
      last.empty() ? size : std::min<off_t>(std::strtoll(last.c_str(), nullptr, 10), size - 1) + 1;
  string text = head("200 OK", size);
  if (!range.empty()) {
    if (begin < 0 || begin >= end) return client.send_text(head("416 Range Not Satisfiable", 0));
    text = head("206 Partial Content", end - begin,
                "Content-Range: bytes " + to_string(begin) + "-" + to_string(end - 1) + "/" +
                    to_string(size) + "\r\n");
  }
  const int file = open(path.c_str(), O_RDONLY);
  if (file < 0) return client.send_text(head("500 Internal Server Error", 0));
  const bool sent = client.send_file(text, file, begin, end);
  close(file);
  return sent;
}

// Tells whether the connection can take another request.
bool answer(Connection& client, const Bucket& bucket, string request) {
  const bool get = request.starts_with("GET ");
  if (!get && !request.starts_with("HEAD ")) {
    client.send_text(head("405 Method Not Allowed", 0, "Connection: close\r\n"));
    return false;
  }
  const string target = field(request, " ", " ");
  const string path = unescape(target.substr(0, target.find('?')));
  if (path == "/bench" || path == "/bench/") {
    const string page = get ? list(bucket, field(target, "?", " ")) : "";
    return client.send_text(head("200 OK", std::ssize(page)) + page);
  }
  const auto object = bucket.sizes.find(field("\n" + path, "\n/bench/", ""));
  if (object == bucket.sizes.end()) return client.send_text(head("404 Not Found", 0));
  if (!get) return client.send_text(head("200 OK", object->second));
  for (char& letter : request) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  const string range = field(request, "\r\nrange: bytes=", "\r");
  return send_object(client, bucket.root / object->first, object->second, range);
}

// On a thread of its own for each connection. `tls` is null for plain HTTP.
void serve(int socket, SSL_CTX* tls, const Bucket& bucket, const Latency& latency) {
  std::unique_ptr<Connection> client;
  if (tls != nullptr) {
    client = std::make_unique<bench::TlsConnection>(socket, tls);
  } else {
    client = std::make_unique<bench::PlainConnection>(socket);
  }
  std::array<char, 4096> buffer{};
  string request;
  for (ssize_t got = 0; (got = client->receive(buffer)) > 0;) {
    request.append(buffer.data(), got);
    if (request.find("\r\n\r\n") == string::npos) continue;
    std::this_thread::sleep_for(next_delay(latency));
    if (!answer(*client, bucket, request)) break;
    request.clear();
  }
  close(socket);
}

[[noreturn]] void fail(const char* action) {
  std::perror(action);
  std::_Exit(1);
}

SSL_CTX* tls_context(const char* pem_file) {
  SSL_CTX* const context = SSL_CTX_new(TLS_server_method());
  // One cipher for all, so that clients do not differ by their preferences.
  if (context == nullptr || SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) != 1 ||
      SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256") != 1 ||
      SSL_CTX_use_certificate_chain_file(context, pem_file) != 1 ||
      SSL_CTX_use_PrivateKey_file(context, pem_file, SSL_FILETYPE_PEM) != 1) {
    ERR_print_errors_fp(stderr);
    std::_Exit(1);
  }
  return context;
}

// A straggler holds its socket even after the client has given up on it.
void allow_most_open_files() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

int main(int argc, char** argv) {
  if ((argc != 3 && argc != 5 && argc != 6) || !std::filesystem::is_directory(argv[1])) {
    std::cerr << "usage: s3_endpoint FOLDER DELAY_MILLISECONDS "
                 "[STRAGGLER_SHARE STRAGGLER_MILLISECONDS [PEM_FILE]]\n";
    return 2;
  }
  const Latency latency{
      .usual = milliseconds(std::strtol(argv[2], nullptr, 10)),
      .straggler_share = argc > 3 ? std::strtod(argv[3], nullptr) : 0,
      .straggler_extra = milliseconds(argc > 3 ? std::strtol(argv[4], nullptr, 10) : 0)};
  SSL_CTX* const tls = argc == 6 ? tls_context(argv[5]) : nullptr;
  const auto folder = std::filesystem::canonical(argv[1]);
  Bucket bucket{.root = folder.parent_path()};
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (!entry.is_regular_file()) continue;
    bucket.sizes[entry.path().lexically_relative(bucket.root)] = entry.file_size();
  }

  allow_most_open_files();
  std::signal(SIGPIPE, SIG_IGN);
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  const int on = 1;
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* const name = reinterpret_cast<sockaddr*>(&address);
  socklen_t length = sizeof(address);
  if (setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) != 0 ||
      bind(listener, name, length) != 0 || listen(listener, SOMAXCONN) != 0 ||
      getsockname(listener, name, &length) != 0) {
    fail("s3_endpoint: cannot listen");
  }
  std::cout << ntohs(address.sin_port) << '\n' << std::flush;

  std::thread([] {
    while (std::cin.get() != EOF) continue;
    std::_Exit(0);
  }).detach();
  while (true) {
    const int socket = accept(listener, nullptr, nullptr);
    if (socket < 0) fail("s3_endpoint: cannot accept");
    std::thread(serve, socket, tls, std::cref(bucket), latency).detach();
  }
}
