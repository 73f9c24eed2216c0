#include "storage/http/trust_store.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <unistd.h>

#include <filesystem>

#include "core/environment.h"
#include "core/fail.h"

namespace headrace::storage {
namespace {

bool load_authorities(X509_STORE* store, const std::string& place) {
  std::error_code unknown;
  if (std::filesystem::is_directory(place, unknown))
    return X509_STORE_load_path(store, place.c_str()) == 1;
  if (!place.empty()) return X509_STORE_load_file(store, place.c_str()) == 1;
  // A wheel's OpenSSL does not know where the system keeps its certificates.
  if (!environment("SSL_CERT_FILE") && access(X509_get_default_cert_file(), R_OK) != 0) {
    for (const char* file : {"/etc/pki/tls/certs/ca-bundle.crt",
                             "/etc/ssl/certs/ca-certificates.crt", "/etc/ssl/ca-bundle.pem"}) {
      if (X509_STORE_load_file(store, file) == 1) break;
    }
  }
  return X509_STORE_set_default_paths(store) == 1;
}

}  // namespace

struct TrustStore::Store {
  std::unique_ptr<X509_STORE, decltype(&X509_STORE_free)> authorities{X509_STORE_new(),
                                                                      X509_STORE_free};
};

TrustStore::TrustStore(std::string ca_file) : ca_file_(std::move(ca_file)) {}

TrustStore::~TrustStore() = default;

void TrustStore::install(void* ssl_context) {
  const std::scoped_lock lock(mutex_);
  if (!store_) {
    auto store = std::make_unique<Store>();
    const bool loaded = store->authorities && load_authorities(store->authorities.get(), ca_file_);
    ERR_clear_error();
    if (!loaded) {
      fail<IoError>(
          "cannot read certificates from '{}'; 'ca_file' in storage_options, AWS_CA_BUNDLE, "
          "REQUESTS_CA_BUNDLE or CURL_CA_BUNDLE must name a PEM file",
          ca_file_);
    }
    X509_STORE_set_flags(store->authorities.get(), X509_V_FLAG_PARTIAL_CHAIN);
    store_.reset(store.release());
  }
  SSL_CTX_set1_verify_cert_store(static_cast<SSL_CTX*>(ssl_context), store_->authorities.get());
}

}  // namespace headrace::storage
