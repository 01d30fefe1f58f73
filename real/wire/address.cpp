#include "faultline/real/wire/address.hpp"

#include <charconv>
#include <cstdlib>

#include "faultline/core/error.hpp"

namespace faultline::real {
namespace {

std::optional<int> whole_number(std::string_view text) {
  int value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc{} && end == text.data() + text.size() && value >= 0 ? std::optional(value)
                                                                                : std::nullopt;
}

}  // namespace

Address parse_address(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  const std::optional<int> port = whole_number(text.substr(colon + 1));
  if (!port || *port > 65535) {
    throw InputError("'" + std::string(text) + "' is not an address; write host:port, such as 127.0.0.1:7470");
  }
  std::string_view host = colon == std::string_view::npos ? "" : text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  return host.empty() ? Address{.port = *port} : Address{std::string(host), *port};
}

std::string to_string(const Address& address) {
  const bool is_ipv6 = address.host.find(':') != std::string::npos;
  return (is_ipv6 ? '[' + address.host + ']' : address.host) + ':' + std::to_string(address.port);
}

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? std::optional<std::string>(value) : std::nullopt;
}

std::optional<int> environment_number(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const std::optional<int> number = whole_number(environment(name).value_or(""))) return number;
  }
  return std::nullopt;
}

}  // namespace faultline::real
