#include "base/fail.hpp"

namespace fibril {

void throw_error(ErrorKind kind, fmt::string_view format, fmt::format_args arguments) {
  throw Error(kind, fmt::vformat(format, arguments));
}

void internal_error(std::string_view what) {
  fail(ErrorKind::Internal, "internal error (please report it): {}", what);
}

}  // namespace fibril
