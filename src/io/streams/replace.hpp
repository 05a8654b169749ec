// Putting new contents in a file's place, with nothing else about the file lost. Failures are
// thrown as `std::system_error`.

#pragma once

#include <filesystem>
#include <string_view>

#include "base/function_ref.hpp"

namespace fibril::io {

/// Calls `create` with names such as `prefix-81-0.extension` in the folder of `file`, until one is
/// free. Returns that one, or else nothing, with `errno` set.
std::filesystem::path create_beside(const std::filesystem::path& file, std::string_view prefix,
                                    std::string_view extension,
                                    FunctionRef<bool(const char*)> create);

/// Waits until the file is on disk. Does nothing for a pipe or a terminal.
void sync_to_disk(int descriptor);

/// Waits until the names in the folder of `file` are on disk.
void sync_folder_of(const std::filesystem::path& file);

/// Gives the file `fresh` the owner, group, permissions, ACL and extended attributes of `old`, if
/// that exists. False if a rename would still lose one of those, or part `old` from a hard link.
bool can_take_place(int fresh, const std::filesystem::path& old);

/// Copies the file `fresh` into `old`. Meanwhile a synced copy of the old contents lies beside it,
/// from which a failure restores them.
void overwrite(const std::filesystem::path& old, int fresh);

}  // namespace fibril::io
