// A read-only S3 that answers late and costs little, as a remote one takes none of its client's
// CPU. It serves FOLDER as s3://bench/<FOLDER's name>/ on loopback, prints its port, and ends when
// its standard input closes. It checks no signature, and names must need no escaping in XML.

#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <sys/sendfile.h>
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
#include <string>
#include <thread>

namespace {

using std::string;
using std::to_string;

struct Bucket {
  std::filesystem::path root;
  std::map<string, off_t> sizes;  // By key, which is a path under `root`.
  std::chrono::milliseconds delay;
};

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
      files += tag("Contents", tag("Key", key) + tag("Size", to_string(size)) +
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

// Sockets block, so only a closed connection cuts a write short.
bool send_text(int socket, const string& text, int flags = 0) {
  return send(socket, text.data(), text.size(), flags) == std::ssize(text);
}

string head(const string& status, off_t length, const string& more = "") {
  return "HTTP/1.1 " + status + "\r\nContent-Length: " + to_string(length) +
         "\r\nLast-Modified: Wed, 01 Jan 2020 00:00:00 GMT\r\n" + more + "\r\n";
}

// `range` is empty, "FIRST-" or "FIRST-LAST".
bool send_object(int socket, const std::filesystem::path& path, off_t size, const string& range) {
  off_t begin = std::strtoll(range.c_str(), nullptr, 10);
  const string last = field(range, "-", "\r");
  const off_t end =
      last.empty() ? size : std::min<off_t>(std::strtoll(last.c_str(), nullptr, 10), size - 1) + 1;
  string text = head("200 OK", size);
  if (!range.empty()) {
    if (begin < 0 || begin >= end) return send_text(socket, head("416 Range Not Satisfiable", 0));
    text = head("206 Partial Content", end - begin,
                "Content-Range: bytes " + to_string(begin) + "-" + to_string(end - 1) + "/" +
                    to_string(size) + "\r\n");
  }
  const int file = open(path.c_str(), O_RDONLY);
  if (file < 0) return send_text(socket, head("500 Internal Server Error", 0));
  bool sent = send_text(socket, text, begin < end ? MSG_MORE : 0);
  while (sent && begin < end) sent = sendfile(socket, file, &begin, end - begin) > 0;
  close(file);
  return sent;
}

// Tells whether the connection can take another request.
bool answer(int socket, const Bucket& bucket, string request) {
  const bool get = request.starts_with("GET ");
  if (!get && !request.starts_with("HEAD ")) {
    send_text(socket, head("405 Method Not Allowed", 0, "Connection: close\r\n"));
    return false;
  }
  const string target = field(request, " ", " ");
  const string path = unescape(target.substr(0, target.find('?')));
  if (path == "/bench" || path == "/bench/") {
    const string page = get ? list(bucket, field(target, "?", " ")) : "";
    return send_text(socket, head("200 OK", std::ssize(page)) + page);
  }
  const auto object = bucket.sizes.find(field("\n" + path, "\n/bench/", ""));
  if (object == bucket.sizes.end()) return send_text(socket, head("404 Not Found", 0));
  if (!get) return send_text(socket, head("200 OK", object->second));
  for (char& letter : request) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  const string range = field(request, "\r\nrange: bytes=", "\r");
  return send_object(socket, bucket.root / object->first, object->second, range);
}

// On a thread of its own for each connection.
void serve(int socket, const Bucket& bucket) {
  std::array<char, 4096> buffer{};
  string request;
  for (ssize_t got = 0; (got = recv(socket, buffer.data(), buffer.size(), 0)) > 0;) {
    request.append(buffer.data(), got);
    if (request.find("\r\n\r\n") == string::npos) continue;
    std::this_thread::sleep_for(bucket.delay);
    if (!answer(socket, bucket, request)) break;
    request.clear();
  }
  close(socket);
}

[[noreturn]] void fail(const char* action) {
  std::perror(action);
  std::_Exit(1);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3 || !std::filesystem::is_directory(argv[1])) {
    std::cerr << "usage: s3_endpoint FOLDER DELAY_MILLISECONDS\n";
    return 2;
  }
  const auto folder = std::filesystem::canonical(argv[1]);
  Bucket bucket{.root = folder.parent_path(),
                .delay = std::chrono::milliseconds(std::strtol(argv[2], nullptr, 10))};
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (!entry.is_regular_file()) continue;
    bucket.sizes[entry.path().lexically_relative(bucket.root)] = entry.file_size();
  }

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
    std::thread(serve, socket, std::cref(bucket)).detach();
  }
}
