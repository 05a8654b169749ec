#pragma once

#include <gtest/gtest.h>

#include <string_view>

#include "base/function_ref.hpp"
#include "fibril/error.hpp"

namespace fibril::testing {

/// Whether `action` is refused with an error of `kind` whose message holds `words`.
inline ::testing::AssertionResult refuses(ErrorKind kind, std::string_view words,
                                          FunctionRef<void()> action) {
  try {
    action();
  } catch (const Error& error) {
    if (error.kind() == kind &&
        std::string_view(error.what()).find(words) != std::string_view::npos) {
      return ::testing::AssertionSuccess();
    }
    return ::testing::AssertionFailure()
           << "an error of kind " << static_cast<int>(error.kind()) << ": " << error.what();
  }
  return ::testing::AssertionFailure() << "nothing was refused";
}

}  // namespace fibril::testing
