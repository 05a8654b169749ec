#pragma once

#include "io/streams/input.hpp"

namespace fibril::io {

/// Takes off what lies around a file format: compression, an archive, and an encoding of text.
Input unwrap(Input input);

}  // namespace fibril::io
