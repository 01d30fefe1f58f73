#pragma once

#include <optional>
#include <string>

namespace faultline::real {

struct Address {
  std::string host = "127.0.0.1";
  int port = 0;  ///< to listen on 0 is to take any free port
};

constexpr int kWatchPort = 7470;

/// "host:port", "[::1]:port", or ":port" and "port" for loopback. Throws InputError.
Address parse_address(std::string_view text);
std::string to_string(const Address& address);

/// An environment variable, unless it is unset or empty.
std::optional<std::string> environment(const char* name);

/// The first of these variables that holds a whole number from 0.
std::optional<int> environment_number(std::initializer_list<const char*> names);

}  // namespace faultline::real
