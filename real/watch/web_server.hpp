#pragma once

#include "faultline/real/wire/loop.hpp"

namespace faultline::real {

struct WebPage {
  std::string content;
  bool is_html = true;
  bool is_live = false;  ///< a browser asks for it again every few seconds
};

/// Serves the pages that `page_at` has for a path, on the loop, where an idle connection costs nothing. With a
/// token, a request must give it as its basic-auth password. Returns the address that it got. Throws InputError.
Address serve_pages(Loop& loop, const Address& address, const std::string& token,
                    std::function<std::optional<WebPage>(std::string_view path)> page_at);

}  // namespace faultline::real
