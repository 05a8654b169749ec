// The fields of a JSON header. A refusal names the field, and leaves the file to the caller.

#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "base/arithmetic.hpp"
#include "base/fail.hpp"
#include "fibril/tensor.hpp"

namespace fibril::io {

/// Take it by reference: a copy recurses as deep as the file nests.
using Json = nlohmann::json;

inline Json parse_object(std::string_view text) {
  Json object = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!object.is_object()) {
    fail(ErrorKind::Value, "the header is not a JSON object");
  }
  return object;
}

inline const Json& field(const Json& object, const std::string& key) {
  if (!object.contains(key)) {
    fail(ErrorKind::Value, "the header has no '{}'", key);
  }
  return object[key];
}

inline std::string text_field(const Json& object, const std::string& key) {
  const Json& value = field(object, key);
  if (!value.is_string()) {
    fail(ErrorKind::Value, "the header's '{}' is not a string", key);
  }
  return value.get<std::string>();
}

inline bool is_count(const Json& value) {
  return value.is_number_unsigned() && value.get<std::uint64_t>() <= kMaxInt64;
}

inline std::int64_t count_field(const Json& object, const std::string& key) {
  const Json& value = field(object, key);
  if (!is_count(value)) {
    fail(ErrorKind::Value, "the header's '{}' is not a whole number from 0 to 2^63 - 1", key);
  }
  return value.get<std::int64_t>();
}

inline Shape counts_field(const Json& object, const std::string& key) {
  const Json& list = field(object, key);
  if (!list.is_array() || list.size() > kMaxRank ||
      !std::all_of(list.begin(), list.end(), is_count)) {
    fail(ErrorKind::Value,
         "the header's '{}' is not a list of up to {} whole numbers from 0 to 2^63 - 1", key,
         kMaxRank);
  }
  return list.get<Shape>();
}

}  // namespace fibril::io
