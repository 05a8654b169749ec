#pragma once

/// Marks what the shared library exports. All else, LLVM included, is hidden.
#define FIBRIL_API __attribute__((visibility("default")))
