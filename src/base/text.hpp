#pragma once

#include <string>
#include <string_view>

namespace fibril {

/// The bytes of the UTF-8 character that starts `text`, or 0 if it is malformed.
std::size_t character_length(std::string_view text);

/// `describe(item)` for each of `items`, with `separator` between them.
template <class Items, class Describe>
std::string join(const Items& items, std::string_view separator, const Describe& describe) {
  std::string text;
  bool first = true;
  for (const auto& item : items) {
    text += first ? "" : separator;
    text += describe(item);
    first = false;
  }
  return text;
}

template <class Items>
std::string join(const Items& items, std::string_view separator) {
  return join(items, separator, [](const auto& item) { return item; });
}

}  // namespace fibril
